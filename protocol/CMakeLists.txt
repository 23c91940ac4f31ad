# The agent links no JSON parser, so the check-in's JSON is a unit of its own.
jankbox_library(protocol LINKS jankbox_events UNITS "checkin.*")
