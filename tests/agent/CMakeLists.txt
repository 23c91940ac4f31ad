jankbox_test(agent jankbox_agent)
