"""Bad definitions and bad input get a clear message and leave nothing behind. No worker runs."""

import socket
from dataclasses import dataclass
from datetime import timedelta

import pytest
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction

from orchestrator import (
    Callback,
    Command,
    DefinitionError,
    Flow,
    InvalidInput,
    Participant,
    Retry,
    Saga,
    Subscriber,
    WrongTransaction,
    command,
    event,
    on,
    pivot,
    publish,
    step,
)
from orchestrator.authoring import participants, registry, subscribers
from tests.api.tools import snapshot

pytestmark = pytest.mark.usefixtures("forgetting")


@event("trial.opened")
@dataclass
class Opened:
    text: str = ""


@event("trial.closed")
@dataclass
class Closed:
    code: str


@event("trial.unsendable")
@dataclass
class Unsendable:
    line: socket.socket


def takes(annotation):
    def method(self, given): ...

    method.__annotations__ = {"given": annotation}
    return method


def subscriber(title="Trial", **attributes):
    sound = {"name": "trial", "db": "default", "handle": on(takes(Opened))}
    return type(title, (Subscriber,), sound | attributes)


def participant(title="Trial", **attributes):
    sound = {"name": "trial", "db": "default", "queue": "trial", "method": command(takes(int))}
    return type(title, (Participant,), sound | attributes)


def flow(title="Trial", **attributes):
    return type(title, (Flow,), {"name": "trial", "completed": [Closed]} | attributes)


def refusal(define, *arguments, error=DefinitionError, **options):
    """The message of an error that registered nothing."""

    def registered():
        return [dict(module._classes) for module in (registry, subscribers, participants)]

    before = registered()
    with pytest.raises(error) as raised:
        define(*arguments, **options)
    assert registered() == before
    return str(raised.value)


def reported(code):
    found = checks.run_checks(tags=["sagas"])
    return "\n".join(f"{m.msg} {m.hint}" for m in found if m.id == f"sagas.{code}")


async def asynchronous(self, given: Opened): ...


def generating(self, given: Opened):
    yield


UNCALLABLE = [
    (lambda self, one, two: None, "must take (self, "),
    (lambda self, *, given: None, "must take (self, "),
    (lambda: None, "must take (self, "),
    (asynchronous, "Make it a plain def"),
    (generating, "Make it a plain def"),
    (takes("Undefined"), "must exist at run time: name 'Undefined'"),
    (takes(Unsendable), "cannot travel as JSON"),
]


class TestEvent:
    @pytest.mark.parametrize("name", ["", "two words", "é", "a\n", "x" * 201, None, Opened])
    def test_a_bad_name(self, name):
        assert "@event takes a name of up to 200" in refusal(event, name)

    def test_on_something_that_is_no_class(self):
        assert "belongs on a class" in refusal(event("trial.function"), takes(int))

    def test_a_second_name_for_one_class(self):
        assert "already the event 'trial.opened'" in refusal(event("trial.other"), Opened)


@pytest.mark.django_db
class TestPublish:
    @pytest.fixture(autouse=True)
    def _stores_nothing(self, forgetting):
        subscriber()
        yield
        assert snapshot() == {}
        publish(Opened(), key="k", using="default")
        assert ("default", "Delivery") in snapshot()

    @pytest.mark.parametrize(
        ("given", "error", "reason"),
        [
            ({"text": "a"}, DefinitionError, "dict is not an event. Put @event("),
            (type("Reopened", (Opened,), {})(), DefinitionError, "Reopened is not an event"),
            (Unsendable(None), DefinitionError, "Unsendable cannot travel as JSON"),
            (Opened, InvalidInput, "not its class: Opened(...)"),
            (Opened(7), InvalidInput, "Expected `str`, got `int` - at `$.text`"),
            (Opened("\x00"), InvalidInput, "NUL"),
            (Opened("x" * 2**21), InvalidInput, "MAX_PAYLOAD_BYTES"),
        ],
    )
    def test_a_bad_event(self, given, error, reason):
        assert reason in refusal(publish, given, key="k", using="default", error=error)

    @pytest.mark.parametrize(
        ("options", "error", "reason"),
        [
            ({"key": None}, InvalidInput, "needs the business key of trial.opened"),
            ({"key": " "}, InvalidInput, "The key is empty"),
            ({"key": 42}, InvalidInput, "The key must be a str"),
            ({"key": "k" * 256}, InvalidInput, "the limit is 255"),
            ({"key": "\x00"}, InvalidInput, "The key holds a NUL"),
            ({"correlation_id": ""}, InvalidInput, "The correlation id is empty"),
            ({"using": "nowhere"}, WrongTransaction, "DATABASES has no such alias"),
            ({"on_success": True}, WrongTransaction, "is for a saga's actions"),
        ],
    )
    def test_a_bad_option(self, options, error, reason):
        options = {"key": "k", "using": "default"} | options

        assert reason in refusal(publish, Opened(), error=error, **options)

    def test_in_two_transactions(self):
        with transaction.atomic(), transaction.atomic(using="payment"):
            assert "Pass using=" in refusal(publish, Opened(), key="k", error=WrongTransaction)


@pytest.mark.parametrize("define", [subscriber, participant])
class TestSubscribersAndParticipants:
    @pytest.mark.parametrize(
        ("attributes", "reason"),
        [
            ({"name": "two words"}, "Trial.name is 'two words', not up to 100"),
            ({"name": 7}, "Trial.name is 7"),
            ({"db": ""}, "Trial.db is '', not the alias"),
            ({"queue": ["a"]}, "Trial.queue is ['a']"),
        ],
    )
    def test_a_bad_attribute(self, define, attributes, reason):
        assert reason in refusal(define, **attributes)

    def test_a_reserved_method_name(self, define):
        declare = on if define is subscriber else command

        assert "Trial.context would hide" in refusal(define, context=declare(takes(Opened)))

    def test_a_name_that_is_taken(self, define):
        define()

        assert "both named 'trial'" in refusal(define, "Other")

    def test_an_unknown_database(self, define):
        define(db="nowhere")

        assert "'trial' names the database 'nowhere'" in reported("E003")


class TestSubscriber:
    @pytest.mark.parametrize("sources", ["shop", [""], [None], None])
    def test_bad_sources(self, sources):
        assert "not a list of queues" in refusal(subscriber, sources=sources)

    @pytest.mark.parametrize("given", [Opened, "trial.opened"])
    def test_an_event_passed_to_on(self, given):
        assert "takes its event from the annotation" in refusal(on, given)

    @pytest.mark.parametrize(
        ("options", "reason"),
        [
            ({"db": "default"}, "cannot take db=. Its options are breaker, external, "),
            ({"retry": 3}, "must be a Retry(...)"),
            ({"timeout": 30}, "must be a positive timedelta"),
            ({"external": "yes"}, "must be True or False"),
        ],
    )
    def test_a_bad_option(self, options, reason):
        assert reason in refusal(on(**options), takes(Opened))

    @pytest.mark.parametrize(
        ("method", "reason"),
        [
            *UNCALLABLE,
            (lambda self: None, "must take (self, event)"),
            (lambda self, given: None, "must annotate its event"),
            (takes(int), "int is not an event"),
            (takes(Opened | None), "NoneType is not an event"),
            (takes(list[Opened]), "list is not an event"),
        ],
    )
    def test_a_bad_handler(self, method, reason):
        subscriber(handle=on(method))

        assert reason in reported("E010")

    def test_no_handler(self):
        subscriber(handle=None)

        assert "Trial handles no event" in reported("E010")

    @pytest.mark.django_db
    def test_an_event_handled_twice_also_stops_publishers(self):
        subscriber(again=on(takes(Closed | Opened)))

        assert "handles 'trial.opened' twice" in reported("E010")
        assert "twice" in refusal(publish, Opened(), key="k", using="default")
        assert snapshot() == {}

    def test_a_bad_refused_method(self):
        def declined(self, given): ...

        handler = on(takes(Opened))
        assert "a name of its own" in refusal(handler.refused, takes(Opened))
        subscriber(handle=handler, declined=handler.refused(declined))
        assert "takes one @refused or @failed method" in refusal(handler.refused, declined)
        assert "must take (self, event, failure)" in reported("E010")

    def test_a_subclass_overrides_a_refused_method_by_name(self):
        class Base(Subscriber):
            handle = on(takes(Opened))

            @handle.refused
            def declined(self, event, failure): ...

        class Trial(Base):
            name, db = "trial", "default"

            def declined(self, event, failure): ...

        assert subscribers.known()["trial"].routes["trial.opened"].on_refusal is Trial.declined


class TestParticipant:
    @pytest.mark.parametrize("attributes", [{"queue": ""}, {"method": None}])
    def test_no_queue_or_no_command(self, attributes):
        assert "needs a queue, and a method with @command" in refusal(participant, **attributes)

    def test_bad_arguments_of_command(self):
        assert "name from its method" in refusal(command, "reserve")
        assert "cannot take retry=" in refusal(command(retry=Retry()), takes(int))
        assert "a positive timedelta" in refusal(command(timeout=timedelta(0)), takes(int))

    @pytest.mark.parametrize(("method", "reason"), UNCALLABLE)
    def test_a_bad_command(self, method, reason):
        participant(method=command(method))

        assert reason in reported("E010")

    def test_a_bad_undo(self):
        def release(self, result, data, more): ...

        action = command(takes(int))
        assert "a name of its own" in refusal(action.undo, takes(int))
        participant(method=action, release=action.undo(release))
        assert "takes one undo" in refusal(action.undo, release)
        assert "must take (self, result, data)" in reported("E010")

    def test_two_commands_with_one_name_on_one_queue(self):
        participant()
        participant("Other", name="other")

        assert "The queue 'trial' has two commands named 'method'" in reported("E010")

    def test_a_subclass_overrides_an_undo_by_name(self):
        class Base(Participant):
            @command
            def reserve(self): ...

            @reserve.undo
            def release(self): ...

        class Trial(Base):
            name, db, queue = "trial", "default", "trial"

            def release(self): ...

        assert participants.known()["trial", "release"].method is Trial.release


class TestFlow:
    @pytest.mark.parametrize(
        ("attributes", "reason"),
        [
            ({"name": "x" * 96}, "not up to 95"),
            ({"version": "2"}, "Trial.version is '2', not a whole number"),
            ({"version": 2**31}, "not a whole number from 1"),
            ({"progress": Opened}, "Opened'>, not a list of events"),
            ({"completed": (Opened, Closed)}, "Closed'>), not a list of events"),
            ({"completed": []}, "could never complete"),
            ({"completed": [()]}, "Trial: () is not an event"),
            ({"progress": [int]}, "Trial: int is not an event"),
            ({"progress": ["trial.opened"]}, "Trial: trial.opened is not an event"),
            ({"failures": [Opened]}, "could never end after a failure"),
            ({"timeout_event": Opened}, "could never end after a failure"),
            ({"timeout_event": Closed, "compensated": [Opened]}, "Closed needs a default"),
            ({"quiet_after": 60}, "Trial.quiet_after is 60, not a positive timedelta"),
            ({"queue": None}, "Trial.queue is None"),
            ({"sources": "shop"}, "Trial.sources is 'shop'"),
        ],
    )
    def test_a_bad_attribute(self, attributes, reason):
        assert reason in refusal(flow, **attributes)

    def test_a_name_that_is_taken(self):
        flow()

        assert "both trial v1" in refusal(flow, "Other")
        assert "both named 'flow:trial'" in refusal(flow, "Other", version=2)

    def test_in_a_project_that_stores_no_sagas(self, settings):
        settings.SAGAS = {"DATABASE": None}

        assert "stores no sagas" in refusal(flow, error=ImproperlyConfigured)


class TestRemoteSteps:
    @pytest.mark.parametrize("name", ["", None, "x" * 256, "\x00"])
    def test_a_bad_name_of_a_command(self, name):
        assert "A command's name" in refusal(Command, name, error=InvalidInput)

    @pytest.mark.parametrize("within", [60, None, timedelta(0)])
    def test_a_bad_wait_for_a_callback(self, within):
        assert "needs a positive timedelta" in refusal(Callback, within=within, error=InvalidInput)

    @pytest.mark.parametrize(
        ("options", "reason"),
        [
            ({"remote": ""}, "must be the name of the participant's queue"),
            ({"remote": True}, "must be the name of the participant's queue"),
            ({"remote": "far", "db": "default"}, "say remote=<queue> alone"),
            ({"remote": "far", "external": True}, "say remote=<queue> alone"),
        ],
    )
    def test_a_bad_option(self, options, reason):
        assert reason in refusal(step(**options), lambda self: Command("hold"))

    def test_a_check_of_its_own(self):
        declared = pivot(remote="far")(lambda self: Command("pay"))

        assert "cannot have a check" in refusal(declared.check, takes(int))

    @pytest.mark.django_db
    @pytest.mark.parametrize(
        ("options", "returned", "reason"),
        [
            ({"on_refusal": True}, int, "a participant's refusal means"),
            ({}, socket.socket, "socket"),
        ],
    )
    def test_an_unsound_saga_cannot_start(self, options, returned, reason):
        class Trial(Saga[int]):
            name = "trial"

            @step(remote="far")
            def hold(self) -> Command[returned]: ...

            @hold.undo(**options)
            def free(self, held: int | None) -> Command[None]: ...

        assert reason in reported("E002")
        assert reason in refusal(Trial.start, 1, key="k", using="default")
        assert snapshot() == {}

    def test_an_undo_that_cannot_take_none(self):
        class Trial(Saga[int]):
            name = "trial"

            @step(remote="far")
            def hold(self) -> Command[int]: ...

            @hold.undo
            def free(self, held: int) -> Command[None]: ...

        assert "None" in reported("W001")


class TestSetUp:
    def test_sagas_in_a_project_that_stores_none(self, settings):
        settings.SAGAS = {"DATABASE": None, "DEFAULT_QUEUE": "trial"}
        assert "defines sagas, but SAGAS['DATABASE'] is None" in reported("E009")

        registry._classes.clear()

        assert reported("E009") == ""

    @pytest.mark.parametrize(
        ("options", "sources", "warns"),
        [
            ({}, [], False),
            ({}, ["shop"], True),
            ({"DATABASE": None}, [], True),
            ({"DATABASE": None, "DEFAULT_QUEUE": "trial"}, ["shop"], False),
        ],
    )
    def test_a_default_queue_that_another_project_may_share(
        self, settings, options, sources, warns
    ):
        settings.SAGAS = options
        subscriber(sources=sources)

        assert ("Set SAGAS['DEFAULT_QUEUE']" in reported("W007")) is warns
