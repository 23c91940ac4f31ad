jankbox_test(backend LINKS jankbox_synthetic_fleet UNITS fleet)
