jankbox_test(record LINKS jankbox_record)
