"""The commands that the API and the console pass on as they are given."""

from duely.billing.commands import PUBLIC, Activate, SignUp

_WITH_A_ROUTE_OF_THEIR_OWN = (SignUp, Activate)

PLAIN_COMMANDS = {
    name: kind for name, kind in PUBLIC.items() if kind not in _WITH_A_ROUTE_OF_THEIR_OWN
}
