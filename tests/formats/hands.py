"""What callers, operators and other services do to a scenario's sagas, in either release."""

from django.contrib.auth.models import User

from orchestrator import callback, publish
from tests.formats.world import SERVICE, world


class Hands:
    def __init__(self, scenario):
        self.cls, self.order = scenario.cls, scenario.name
        self.second_key = f"{scenario.name}, second"

    @property
    def run(self):
        return self.cls.get(self.order)

    @property
    def second(self):
        return self.cls.get(self.second_key)

    @property
    def child(self):
        (child,) = self.run.children()
        return child

    @property
    def books(self):
        return world.books(self.order)

    def go(self, **options):
        self.run.signal("go", 1, **options)

    def decide(self, choice):
        self.run.decide("review", choice, user=User(username="ada", is_superuser=True))

    def carry_out(self, name):
        """The other service does what was requested, and tells nobody."""
        return world.carry_out(self.order, name)

    def call_back(self, name, **options):
        self._callback(name).succeed(self.carry_out(name), **options)

    def refuse(self, name):
        self._callback(name).refuse("declined")

    def reverse_by_hand(self, name):
        world.reverse_by_hand(self.order, name)

    def publish(self, *events):
        for event in events:
            publish(event(self.order), key=self.order, using=SERVICE)

    def _callback(self, name):
        return callback(world.accounts[self.order].requests[name]["token"])
