"""The facts that make up a saga's history, each with what it does to the state.

They hold no inputs or results.
"""

from orchestrator.core.events.attempts import (
    AttemptFailed,
    AttemptStarted,
    AwaitingCallback,
    Called,
    CommandSent,
    HandedBack,
    Held,
    Hurried,
    Queued,
    Rescheduled,
    Resumed,
    StillPending,
    Waiting,
)
from orchestrator.core.events.family import (
    ChildHalted,
    ChildRecalled,
    ChildStarted,
    Inherited,
    LeftoversDropped,
    LeftoversKept,
    ParentHalted,
    Replaced,
)
from orchestrator.core.events.ledger import (
    Acknowledged,
    Answered,
    Contradicted,
    Counted,
    Failed,
    FoundNothing,
    HoldClosed,
    HoldOpened,
    Questioned,
    Succeeded,
    SucceededLate,
    TimedOut,
    Withdrawn,
    WrittenOff,
)
from orchestrator.core.events.saga import (
    Committed,
    Converted,
    Interrupted,
    Intervened,
    Observed,
    PauseChanged,
    Rewound,
    Started,
    StartedOver,
    StatusChanged,
    TimeoutPublished,
    TooLate,
    Turned,
    Upgraded,
    WentQuiet,
)
from orchestrator.core.events.steps import (
    Curtailed,
    EventsHeld,
    Extended,
    LocksFreed,
    LocksLost,
    LocksTaken,
    Passed,
    Prepared,
    SignalReceived,
    SignalTaken,
    Skipped,
)

Event = (
    Queued
    | Resumed
    | AttemptStarted
    | CommandSent
    | AwaitingCallback
    | Waiting
    | StillPending
    | HandedBack
    | AttemptFailed
    | Rescheduled
    | Hurried
    | Held
    | Called
    | Succeeded
    | SucceededLate
    | FoundNothing
    | Failed
    | Withdrawn
    | TimedOut
    | Contradicted
    | WrittenOff
    | Counted
    | Questioned
    | HoldOpened
    | HoldClosed
    | Answered
    | Acknowledged
    | Prepared
    | Skipped
    | Curtailed
    | Passed
    | EventsHeld
    | SignalReceived
    | SignalTaken
    | Extended
    | LocksTaken
    | LocksLost
    | LocksFreed
    | ChildStarted
    | ChildRecalled
    | ChildHalted
    | ParentHalted
    | LeftoversKept
    | LeftoversDropped
    | Inherited
    | Replaced
    | Started
    | Committed
    | Converted
    | Interrupted
    | TooLate
    | Turned
    | Rewound
    | StartedOver
    | Upgraded
    | Intervened
    | PauseChanged
    | StatusChanged
    | Observed
    | WentQuiet
    | TimeoutPublished
)
