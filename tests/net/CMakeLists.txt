jankbox_test(net LINKS jankbox_net)
