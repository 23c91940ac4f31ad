jankbox_test(events LINKS jankbox_events)
