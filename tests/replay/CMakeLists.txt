jankbox_test(replay LINKS jankbox_replay)
