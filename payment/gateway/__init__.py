"""A local stand-in for the part of Stripe's API that the shop uses. It needs no Django."""

# Not a secret: the stand-in listens on loopback only and moves no real money.
API_KEY = "sk_test_stand_in"
