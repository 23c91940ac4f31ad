jankbox_test(agent LINKS jankbox_agent)
