jankbox_test(events jankbox_events)
