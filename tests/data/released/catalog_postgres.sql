CREATE TABLE public.analyses (
    serial_number bigint NOT NULL,
    bundle bigint NOT NULL,
    analyzer_version bigint NOT NULL,
    digest bytea NOT NULL
);
CREATE SEQUENCE public.analyses_serial_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.analyses_serial_number_seq OWNED BY public.analyses.serial_number;
CREATE TABLE public.audit_log (
    sequence bigint NOT NULL,
    actor text NOT NULL COLLATE pg_catalog."C",
    at_ns bigint NOT NULL,
    action text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL COLLATE pg_catalog."C",
    detail text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.audit_log_sequence_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.audit_log_sequence_seq OWNED BY public.audit_log.sequence;
CREATE TABLE public.bundles (
    sequence bigint NOT NULL,
    device text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    sha256 text NOT NULL COLLATE pg_catalog."C",
    size bigint NOT NULL,
    store_key text NOT NULL COLLATE pg_catalog."C",
    received_ns bigint NOT NULL,
    anonymized bigint NOT NULL,
    build text NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    triggers text NOT NULL COLLATE pg_catalog."C",
    has_payloads bigint DEFAULT 0 NOT NULL,
    trace_only text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.bundles_sequence_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bundles_sequence_seq OWNED BY public.bundles.sequence;
CREATE TABLE public.capture_requests (
    id text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    device text COLLATE pg_catalog."C",
    note text NOT NULL COLLATE pg_catalog."C",
    requested_ns bigint NOT NULL
);
CREATE TABLE public.chunks (
    upload text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    size bigint NOT NULL,
    store_key text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.device_health (
    device text NOT NULL COLLATE pg_catalog."C",
    checked_in_ns bigint NOT NULL,
    agent_version text NOT NULL COLLATE pg_catalog."C",
    build text NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    settings_version bigint NOT NULL,
    refusal text NOT NULL COLLATE pg_catalog."C",
    own_key bigint NOT NULL,
    cloned_ns bigint,
    late_run text NOT NULL COLLATE pg_catalog."C",
    late_checkins bigint NOT NULL,
    checkin text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.device_labels (
    device text NOT NULL COLLATE pg_catalog."C",
    label text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.devices (
    id text NOT NULL COLLATE pg_catalog."C",
    enrolled_by text NOT NULL COLLATE pg_catalog."C",
    enrolled_ns bigint NOT NULL
);
CREATE TABLE public.executables (
    build_id text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    store_key text NOT NULL COLLATE pg_catalog."C",
    sha256 text NOT NULL COLLATE pg_catalog."C",
    size bigint NOT NULL,
    added_ns bigint NOT NULL
);
CREATE TABLE public.first_times (
    event text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.jankbox_catalog (
    installation text NOT NULL,
    version bigint NOT NULL
);
CREATE TABLE public.jobs (
    id bigint NOT NULL,
    kind text NOT NULL COLLATE pg_catalog."C",
    bundle bigint,
    payload text NOT NULL COLLATE pg_catalog."C",
    due_ns bigint NOT NULL,
    lease text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    attempts bigint DEFAULT 0 NOT NULL,
    set_aside bigint DEFAULT 0 NOT NULL,
    problem text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.jobs_id_seq OWNED BY public.jobs.id;
CREATE TABLE public.receipts (
    device text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    sha256 text NOT NULL COLLATE pg_catalog."C",
    size bigint NOT NULL
);
CREATE TABLE public.removals (
    reason text NOT NULL COLLATE pg_catalog."C",
    items bigint NOT NULL,
    bytes bigint NOT NULL
);
CREATE TABLE public.replay_runs (
    bundle bigint NOT NULL,
    check_name text NOT NULL COLLATE pg_catalog."C",
    problem text NOT NULL COLLATE pg_catalog."C",
    detail text NOT NULL COLLATE pg_catalog."C",
    events bigint NOT NULL,
    finding_count bigint NOT NULL,
    findings bytea NOT NULL
);
CREATE TABLE public.replays (
    bundle bigint NOT NULL,
    build_id text NOT NULL COLLATE pg_catalog."C",
    reason text NOT NULL COLLATE pg_catalog."C",
    finished_ns bigint NOT NULL
);
CREATE TABLE public.retention_policy (
    only_row bigint NOT NULL,
    max_age_ns bigint,
    max_size bigint,
    payload_age_ns bigint,
    CONSTRAINT retention_policy_only_row_check CHECK ((only_row = 1))
);
CREATE TABLE public.sessions (
    secret_hash text NOT NULL COLLATE pg_catalog."C",
    token text NOT NULL COLLATE pg_catalog."C",
    expires_ns bigint NOT NULL
);
CREATE TABLE public.settings (
    scope text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    device text COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL
);
CREATE TABLE public.settings_versions (
    version bigint NOT NULL,
    actor text NOT NULL COLLATE pg_catalog."C",
    at_ns bigint NOT NULL,
    scope text NOT NULL COLLATE pg_catalog."C",
    change text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.settings_versions_version_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.settings_versions_version_seq OWNED BY public.settings_versions.version;
CREATE TABLE public.tokens (
    id text NOT NULL COLLATE pg_catalog."C",
    secret_hash text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    labels text NOT NULL COLLATE pg_catalog."C",
    created_ns bigint NOT NULL,
    expires_ns bigint,
    revoked_ns bigint
);
CREATE TABLE public.uploads (
    id text NOT NULL COLLATE pg_catalog."C",
    device text NOT NULL COLLATE pg_catalog."C",
    bundle_id text NOT NULL COLLATE pg_catalog."C",
    sha256 text NOT NULL COLLATE pg_catalog."C",
    metadata text NOT NULL COLLATE pg_catalog."C",
    length bigint NOT NULL,
    received_bytes bigint NOT NULL,
    expires_ns bigint NOT NULL
);
CREATE TABLE public.usage_apps (
    device text NOT NULL COLLATE pg_catalog."C",
    period text NOT NULL COLLATE pg_catalog."C",
    app text NOT NULL COLLATE pg_catalog."C",
    frames bigint NOT NULL,
    suppressed bigint NOT NULL
);
CREATE TABLE public.usage_periods (
    device text NOT NULL COLLATE pg_catalog."C",
    period text NOT NULL COLLATE pg_catalog."C",
    day bigint NOT NULL,
    build text NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    thresholds text NOT NULL COLLATE pg_catalog."C",
    recorded_ms bigint NOT NULL,
    captures bigint NOT NULL
);
ALTER TABLE ONLY public.analyses ALTER COLUMN serial_number SET DEFAULT nextval('public.analyses_serial_number_seq'::regclass);
ALTER TABLE ONLY public.audit_log ALTER COLUMN sequence SET DEFAULT nextval('public.audit_log_sequence_seq'::regclass);
ALTER TABLE ONLY public.bundles ALTER COLUMN sequence SET DEFAULT nextval('public.bundles_sequence_seq'::regclass);
ALTER TABLE ONLY public.jobs ALTER COLUMN id SET DEFAULT nextval('public.jobs_id_seq'::regclass);
ALTER TABLE ONLY public.settings_versions ALTER COLUMN version SET DEFAULT nextval('public.settings_versions_version_seq'::regclass);
INSERT INTO public.analyses VALUES (1, 1, 1, '\xc202203564613333643366623530393862643161643636663265306133326562376637103445413833314637434639414134303103312e30076669787475726531667265657a653d6f6666206a616e6b3d32306d7320736c6f775f696f3d6f66662073797374656d5f7374616c6c3d6f6666f2d9a9d687f1b9f63100ed05005a41206672616d65206f6620746573742d61707020746f6f6b20313733206d7320696e20706c616e7465643a2069742077616974656420313732206d7320666f72206c6f6f70312c20776869636820686164207374616c6c65642e014210643730616331623338386535353864342a08746573742d61707007706c616e7465640c6469736b5f7374616c6c656406646576696365046c6f6f7001fcd080a501000210046c6f6f7005666c757368042901320112046c6f6f70057772697465060e0119017a01');
INSERT INTO public.analyses VALUES (2, 3, 1, '\xb903206263663234306666343566666361616165643166663666666261316361653537103533343938433943363639343037463603312e31076669787475726532667265657a653d6f6666206a616e6b3d3130306d7320736c6f775f696f3d6f66662073797374656d5f7374616c6c3d6f6666a29c838aeb8cbaf6310192030065536f6d656f6e65207265706f72746564206120676c697463682c20616e642074686520636175736520697320756e6b6e6f776e3a20746865206b65726e656c2773207363686564756c6572206576656e74732077657265206e6f74207265636f726465642e0127106363353835646662383935373739336513000007756e6b6e6f776e07756e6b6e6f776e00010001a801a29c838aeb8cbaf631265265717565737465642066726f6d20746865207365727665723a20736c6f77206c61756e636800106363353835646662383935373739336565536f6d656f6e65207265706f72746564206120676c697463682c20616e642074686520636175736520697320756e6b6e6f776e3a20746865206b65726e656c2773207363686564756c6572206576656e74732077657265206e6f74207265636f726465642e00');
INSERT INTO public.analyses VALUES (3, 4, 1, '\xab02203365393935633636366666666336333531343236303538346335363338333338103533343938433943363639343037463603312e31076669787475726532667265657a653d6f6666206a616e6b3d3130306d7320736c6f775f696f3d6f66662073797374656d5f7374616c6c3d6f6666aa82d3aa968dbaf63101bc03007241206672616d65206f662076696577657220746f6f6b20313530206d7320696e2070617573652c20616e642074686520636175736520697320756e6b6e6f776e3a20746865206b65726e656c2773207363686564756c6572206576656e74732077657265206e6f74207265636f726465642e013610656463663534393837626437383235321e0676696577657205706175736507756e6b6e6f776e07756e6b6e6f776e0001e4ba9c8f010000');
INSERT INTO public.analyses VALUES (4, 5, 1, '\xab02206231653631643330333938626334303563363666313830363332383436643337103533343938433943363639343037463603312e31076669787475726532667265657a653d6f6666206a616e6b3d3130306d7320736c6f775f696f3d6f66662073797374656d5f7374616c6c3d6f6666b6d9f9dfc38dbaf63101bf03007241206672616d65206f662076696577657220746f6f6b20313630206d7320696e2070617573652c20616e642074686520636175736520697320756e6b6e6f776e3a20746865206b65726e656c2773207363686564756c6572206576656e74732077657265206e6f74207265636f726465642e013610656463663534393837626437383235321e0676696577657205706175736507756e6b6e6f776e07756e6b6e6f776e0001fea0a398010000');
INSERT INTO public.audit_log VALUES (1, 'user root', 1798752860040202923, 'token.create', '45f84751293c4b7a', 'role enrol, name "init"');
INSERT INTO public.audit_log VALUES (2, 'user root', 1798752860462156890, 'token.create', '6e31d81c02ad23c1', 'role viewer, name "the viewer''s"');
INSERT INTO public.audit_log VALUES (3, 'user root', 1798752860566720526, 'token.create', '733e324a0b2f25a8', 'role admin, name "the admin''s"');
INSERT INTO public.audit_log VALUES (4, 'user root', 1798752860656328118, 'token.create', 'a79bbfee1759d3c0', 'role enrol, name "the enrol''s"');
INSERT INTO public.audit_log VALUES (5, 'user root', 1798752860739118100, 'token.create', 'e244d9f6121f34c4', 'role viewer, name "unused"');
INSERT INTO public.audit_log VALUES (6, 'user root', 1798752860859787940, 'retention.set', '', 'max age off, max size 1 GiB, payload age off');
INSERT INTO public.audit_log VALUES (7, 'user root', 1798752861508860689, 'device.revoke', 'ba9b2912938e2975', '');
INSERT INTO public.audit_log VALUES (8, 'user root', 1798752862150473705, 'device.delete', '5745a7dd58960bd0', 'bundles: 1');
INSERT INTO public.audit_log VALUES (9, 'user root', 1798752863722185355, 'device.label', '933163d5d16aa541', 'beta');
INSERT INTO public.audit_log VALUES (10, 'user root', 1798752863868932443, 'settings.set', 'fleet', 'version 1: trigger.jank=100ms');
INSERT INTO public.audit_log VALUES (11, 'user root', 1798752864105531670, 'settings.set', 'label:beta', 'version 2: capture.before=2s');
INSERT INTO public.audit_log VALUES (12, 'user root', 1798752864342461166, 'settings.set', 'device:933163d5d16aa541', 'version 3: pool.size=2MiB');
INSERT INTO public.audit_log VALUES (13, 'user root', 1798752864936599726, 'settings.capture', 'device:933163d5d16aa541', 'version 4: capture now: slow launch');
INSERT INTO public.audit_log VALUES (14, 'user root', 1798752870341038565, 'exe.add', '14b4c1d1c4164268bc304cb5458e48c8e00b2856', 'viewer');
INSERT INTO public.audit_log VALUES (15, 'user root', 1798752899112418205, 'migrate', '', 'postgresql://fleet_f764f007@127.0.0.1:39295/fleet_f764f007?passfile=/mnt/jankbox-postgres-f291sven/pgpass');
INSERT INTO public.bundles VALUES (1, 'ba9b2912938e2975', '5da33d3fb5098bd1ad66f2e0a32eb7f7', '67bd29b1bac92d70350d581c8d99007255a6732ce705e4714620f7683ce64bec', 51200, 'bundles/ba9b2912938e2975/5da33d3fb5098bd1ad66f2e0a32eb7f7.67bd29b1bac92d70350d581c8d99007255a6732ce705e4714620f7683ce64bec.tar', 1798752861279631347, 1, '1.0', 'fixture', 'jank', 0, '');
INSERT INTO public.bundles VALUES (3, '933163d5d16aa541', 'bcf240ff45ffcaaaed1ff6ffba1cae57', '2a3e96979a3dcac630342fca93a7bb91682f82ac5c4335b71cde4fc6cdb7ed89', 47104, 'bundles/933163d5d16aa541/bcf240ff45ffcaaaed1ff6ffba1cae57.2a3e96979a3dcac630342fca93a7bb91682f82ac5c4335b71cde4fc6cdb7ed89.tar', 1798752867138512486, 1, '1.1', 'fixture', 'report', 0, '');
INSERT INTO public.bundles VALUES (4, '933163d5d16aa541', '3e995c666fffc63514260584c5638338', '30e155f5473550c99ce50169a74349606a09f33cff62bccb099b09fb3c21acf6', 48128, 'bundles/933163d5d16aa541/3e995c666fffc63514260584c5638338.30e155f5473550c99ce50169a74349606a09f33cff62bccb099b09fb3c21acf6.tar', 1798752872509872764, 1, '1.1', 'fixture', 'jank', 1, '');
INSERT INTO public.bundles VALUES (5, '933163d5d16aa541', 'b1e61d30398bc405c66f180632846d37', '7ae0268e6273a29192f56db312965a4b15dd990e22c39687e7465a8b85389fd6', 48128, 'bundles/933163d5d16aa541/b1e61d30398bc405c66f180632846d37.7ae0268e6273a29192f56db312965a4b15dd990e22c39687e7465a8b85389fd6.tar', 1798752879277107196, 1, '1.1', 'fixture', 'jank', 1, '');
INSERT INTO public.capture_requests VALUES ('e5e0abe4ec99da70', 'device:933163d5d16aa541', '933163d5d16aa541', 'slow launch', 1798752864936599726);
INSERT INTO public.chunks VALUES ('b9acefb0dc9deb55f13aa439d1964f21', 0, 10000, 'chunks/b9acefb0dc9deb55f13aa439d1964f21.d28d1395f4573c95');
INSERT INTO public.device_health VALUES ('933163d5d16aa541', 1798752885968433916, '0.1.0', '1.1', 'fixture', 4, '', 1, NULL, '', 0, '{"version": "0.1.0", "build": "1.1", "model": "fixture", "wall_ms": 1798752885319, "uptime_ms": 885, "paused": false, "kernel": false, "anonymized": true, "fleet_key": false, "pool_bytes": 2097152, "thresholds_ns": {"freeze": null, "jank": 100000000, "slow_io": null, "system_stall": null}, "settings_version": 4, "refused_version": 0, "refusal": "", "unclean_boots": 0, "crashes": 1, "suppressed": {}, "lost": {}, "spool": {"pending": 0, "pending_bytes": 0, "set_aside": 1, "uploaded": 3, "lost": {"damaged": 1}}, "lineage": ["afa3c796b474144d", "e9b7d7b62c132bf3", "5a6f0c1eaf5e929c", "6a38c65e191ce46a"], "periods": []}
');
INSERT INTO public.device_labels VALUES ('933163d5d16aa541', 'beta');
INSERT INTO public.devices VALUES ('ba9b2912938e2975', '45f84751293c4b7a', 1798752861240717290);
INSERT INTO public.devices VALUES ('933163d5d16aa541', '45f84751293c4b7a', 1798752863291844867);
INSERT INTO public.executables VALUES ('14b4c1d1c4164268bc304cb5458e48c8e00b2856', 'ubsan', 'viewer', 'executables/eeb92e08468a6bfeca890385be5d0d5d', '1485055dc08d67d358004d582e06b81c3bb19da8ac2b9ba4a2ca4228245a632c', 30712, 1798752870341038565);
INSERT INTO public.first_times VALUES ('analyzer:1');
INSERT INTO public.first_times VALUES ('group:d70ac1b388e558d4');
INSERT INTO public.first_times VALUES ('group:cc585dfb8957793e');
INSERT INTO public.first_times VALUES ('group:edcf54987bd78252');
INSERT INTO public.jankbox_catalog VALUES ('adc50a8919fc7c4e25a45b7d77a03772', 1);
INSERT INTO public.jobs VALUES (6, 'replay', 5, '', 1798752879277107196, '', 0, 0, '');
INSERT INTO public.receipts VALUES ('ba9b2912938e2975', '5da33d3fb5098bd1ad66f2e0a32eb7f7', '67bd29b1bac92d70350d581c8d99007255a6732ce705e4714620f7683ce64bec', 51200);
INSERT INTO public.receipts VALUES ('933163d5d16aa541', 'bcf240ff45ffcaaaed1ff6ffba1cae57', '2a3e96979a3dcac630342fca93a7bb91682f82ac5c4335b71cde4fc6cdb7ed89', 47104);
INSERT INTO public.receipts VALUES ('933163d5d16aa541', '3e995c666fffc63514260584c5638338', '30e155f5473550c99ce50169a74349606a09f33cff62bccb099b09fb3c21acf6', 48128);
INSERT INTO public.receipts VALUES ('933163d5d16aa541', 'b1e61d30398bc405c66f180632846d37', '7ae0268e6273a29192f56db312965a4b15dd990e22c39687e7465a8b85389fd6', 48128);
INSERT INTO public.removals VALUES ('device_deleted', 1, 47616);
INSERT INTO public.replay_runs VALUES (4, 'ubsan', '', '', 11, 1, '\x01990405756273616e12756e646566696e65642d6265686176696f724a7369676e656420696e7465676572206f766572666c6f773a20393939393939202a20343039362063616e6e6f7420626520726570726573656e74656420696e20747970652027696e7427045a6f6f6d132f6d6e742f62756767795f7669657765722e632701980300072d102f6a616e6b626f782f70726f6772616dfc4f045a6f6f6d132f6d6e742f62756767795f7669657765722e63272d102f6a616e6b626f782f70726f6772616d9955044f626579132f6d6e742f62756767795f7669657765722e63472d102f6a616e6b626f782f70726f6772616d985d046d61696e132f6d6e742f62756767795f7669657765722e635a5d1f2f6c69622f7838365f36342d6c696e75782d676e752f6c6962632e736f2e36c9e409165f5f6c6962635f73746172745f63616c6c5f6d61696e212e2f6373752f2e2e2f737973646570732f7838362f6c6962632d73746172742e633a561f2f6c69622f7838365f36342d6c696e75782d676e752f6c6962632e736f2e3684e609165f5f6c6962635f73746172745f6d61696e5f696d706c192e2f6373752f2e2e2f6373752f6c6962632d73746172742e63e80239212f6a616e6b626f782f6c69622f6c69626a616e6b626f782d7265706c61792e736faffa05115f5f6c6962635f73746172745f6d61696e00001c102f6a616e6b626f782f70726f6772616d8045065f73746172740000');
INSERT INTO public.replays VALUES (4, '14b4c1d1c4164268bc304cb5458e48c8e00b2856', '', 1798752875892142687);
INSERT INTO public.retention_policy VALUES (1, NULL, 1073741824, NULL);
INSERT INTO public.sessions VALUES ('286f10aecf18f8841d64b7eacdd2fcaa325d46e74b2d6088c4a5042047b8244e', '733e324a0b2f25a8', 1798796062239648104);
INSERT INTO public.settings VALUES ('fleet', 'trigger.jank', NULL, '100ms', 1);
INSERT INTO public.settings VALUES ('label:beta', 'capture.before', NULL, '2s', 2);
INSERT INTO public.settings VALUES ('device:933163d5d16aa541', 'pool.size', '933163d5d16aa541', '2MiB', 3);
INSERT INTO public.settings_versions VALUES (1, 'user root', 1798752863868932443, 'fleet', 'trigger.jank=100ms');
INSERT INTO public.settings_versions VALUES (2, 'user root', 1798752864105531670, 'label:beta', 'capture.before=2s');
INSERT INTO public.settings_versions VALUES (3, 'user root', 1798752864342461166, 'device:933163d5d16aa541', 'pool.size=2MiB');
INSERT INTO public.settings_versions VALUES (4, 'user root', 1798752864936599726, 'device:933163d5d16aa541', 'capture now: slow launch');
INSERT INTO public.tokens VALUES ('45f84751293c4b7a', '5b3638720e2dd0087540ab175d52168d4bf5900d5e7fc15e7db21f961f42a9ac', 'enrol', 'init', '', 1798752860040050598, NULL, NULL);
INSERT INTO public.tokens VALUES ('6e31d81c02ad23c1', '703d9a2394b718bd6490a7682f7435018a8b43a07ebb0f2b5dedb25b1d2042bf', 'viewer', 'the viewer''s', '', 1798752860462014312, NULL, NULL);
INSERT INTO public.tokens VALUES ('733e324a0b2f25a8', 'eec46a6485cc029efd97caf0000fe4f3c460fe00b291f16753154694ce005e57', 'admin', 'the admin''s', '', 1798752860566603747, NULL, NULL);
INSERT INTO public.tokens VALUES ('a79bbfee1759d3c0', 'd68b12ddc45494ef2e6be9d48904ae688e1aeefa413ea21064e0a4856cc27ee6', 'enrol', 'the enrol''s', 'lab-2', 1798752860656199276, NULL, NULL);
INSERT INTO public.tokens VALUES ('e244d9f6121f34c4', '70ba2d7be4c6a649a922aa9054fa8489796ae81438d3001e301ffefb8dd0a5f3', 'viewer', 'unused', '', 1798752860738949644, 1806528860738962999, NULL);
INSERT INTO public.tokens VALUES ('ba9b2912938e2975', 'bb6a5709cf7f0ddbd82fa54a0f22a655f8fd64621b0abdb8a9bf44cb6f92ce42', 'device', '', '', 1798752861240717290, NULL, 1798752861508860689);
INSERT INTO public.tokens VALUES ('933163d5d16aa541', '40cbacbb32b5fac7182e5e3da01f9bef83e615d2cf97ff04b34b921ee38e20ce', 'device', '', '', 1798752863291844867, NULL, NULL);
INSERT INTO public.uploads VALUES ('2372dde8410fa523b8d3b66adb03281b', 'ba9b2912938e2975', '5da33d3fb5098bd1ad66f2e0a32eb7f7', '67bd29b1bac92d70350d581c8d99007255a6732ce705e4714620f7683ce64bec', 'filename NWRhMzNkM2ZiNTA5OGJkMWFkNjZmMmUwYTMyZWI3ZjcudGFy,id NWRhMzNkM2ZiNTA5OGJkMWFkNjZmMmUwYTMyZWI3Zjc=,sha256 NjdiZDI5YjFiYWM5MmQ3MDM1MGQ1ODFjOGQ5OTAwNzI1NWE2NzMyY2U3MDVlNDcxNDYyMGY3NjgzY2U2NGJlYw==', 51200, 51200, 1799357661249929941);
INSERT INTO public.uploads VALUES ('e1dad7e7c2dff5c92e3dd8a768b1bcd2', '933163d5d16aa541', 'bcf240ff45ffcaaaed1ff6ffba1cae57', '2a3e96979a3dcac630342fca93a7bb91682f82ac5c4335b71cde4fc6cdb7ed89', 'filename YmNmMjQwZmY0NWZmY2FhYWVkMWZmNmZmYmExY2FlNTcudGFy,id YmNmMjQwZmY0NWZmY2FhYWVkMWZmNmZmYmExY2FlNTc=,sha256 MmEzZTk2OTc5YTNkY2FjNjMwMzQyZmNhOTNhN2JiOTE2ODJmODJhYzVjNDMzNWI3MWNkZTRmYzZjZGI3ZWQ4OQ==', 47104, 47104, 1799357666735885384);
INSERT INTO public.uploads VALUES ('5a960d7d0dc5a96a81849e7b90b97b87', '933163d5d16aa541', '3e995c666fffc63514260584c5638338', '30e155f5473550c99ce50169a74349606a09f33cff62bccb099b09fb3c21acf6', 'filename M2U5OTVjNjY2ZmZmYzYzNTE0MjYwNTg0YzU2MzgzMzgudGFy,id M2U5OTVjNjY2ZmZmYzYzNTE0MjYwNTg0YzU2MzgzMzg=,sha256 MzBlMTU1ZjU0NzM1NTBjOTljZTUwMTY5YTc0MzQ5NjA2YTA5ZjMzY2ZmNjJiY2NiMDk5YjA5ZmIzYzIxYWNmNg==', 48128, 48128, 1799357672145424921);
INSERT INTO public.uploads VALUES ('6b14ab129303a3af4c80dd22c72f4630', '933163d5d16aa541', 'b1e61d30398bc405c66f180632846d37', '7ae0268e6273a29192f56db312965a4b15dd990e22c39687e7465a8b85389fd6', 'filename YjFlNjFkMzAzOThiYzQwNWM2NmYxODA2MzI4NDZkMzcudGFy,id YjFlNjFkMzAzOThiYzQwNWM2NmYxODA2MzI4NDZkMzc=,sha256 N2FlMDI2OGU2MjczYTI5MTkyZjU2ZGIzMTI5NjVhNGIxNWRkOTkwZTIyYzM5Njg3ZTc0NjVhOGI4NTM4OWZkNg==', 48128, 48128, 1799357678960757288);
INSERT INTO public.uploads VALUES ('514670735ebf1724b5fc13ba75b6cf90', '933163d5d16aa541', '1c887ecd2234b5f3790d468f8a3a9deb', '149475bdced7b1ea41d8a8842609de0600b2b3adbb5898dc2b50a16ea4007571', 'filename MWM4ODdlY2QyMjM0YjVmMzc5MGQ0NjhmOGEzYTlkZWIudGFy,id MWM4ODdlY2QyMjM0YjVmMzc5MGQ0NjhmOGEzYTlkZWI=,sha256 MTQ5NDc1YmRjZWQ3YjFlYTQxZDhhODg0MjYwOWRlMDYwMGIyYjNhZGJiNTg5OGRjMmI1MGExNmVhNDAwNzU3MQ==', 47104, 0, 1799357683332590684);
INSERT INTO public.uploads VALUES ('b9acefb0dc9deb55f13aa439d1964f21', '933163d5d16aa541', 'f97950471a2956609656371f9b15ac97', 'a2353f7b77341ff9cfe3ed0f833a015d78ea3b29b733b4598508ca9a4ddb33ae', 'filename Zjk3OTUwNDcxYTI5NTY2MDk2NTYzNzFmOWIxNWFjOTcudGFy,id Zjk3OTUwNDcxYTI5NTY2MDk2NTYzNzFmOWIxNWFjOTc=,sha256 YTIzNTNmN2I3NzM0MWZmOWNmZTNlZDBmODMzYTAxNWQ3OGVhM2IyOWI3MzNiNDU5ODUwOGNhOWE0ZGRiMzNhZQ==', 47104, 10000, 1799357686798745293);
INSERT INTO public.usage_apps VALUES ('933163d5d16aa541', '859d1d7510a99580', 'viewer', 4, 0);
INSERT INTO public.usage_periods VALUES ('933163d5d16aa541', 'a93d96805cf9845f', 20818, '1.1', 'fixture', 'freeze=off jank=off slow_io=off system_stall=off', 1551, 0);
INSERT INTO public.usage_periods VALUES ('933163d5d16aa541', '859d1d7510a99580', 20818, '1.1', 'fixture', 'freeze=off jank=100ms slow_io=off system_stall=off', 13799, 3);
INSERT INTO public.usage_periods VALUES ('933163d5d16aa541', '9efcac6c6938265c', 20818, '1.1', 'fixture', 'freeze=off jank=100ms slow_io=off system_stall=off', 3440, 1);
INSERT INTO public.usage_periods VALUES ('933163d5d16aa541', '19a92893c90e93d1', 20818, '1.1', 'fixture', 'freeze=off jank=100ms slow_io=off system_stall=off', 476, 1);
INSERT INTO public.usage_periods VALUES ('933163d5d16aa541', '3657a8ffe5f53caf', 20818, '1.1', 'fixture', 'freeze=off jank=100ms slow_io=off system_stall=off', 759, 0);
SELECT pg_catalog.setval('public.analyses_serial_number_seq', 5, false);
SELECT pg_catalog.setval('public.audit_log_sequence_seq', 15, true);
SELECT pg_catalog.setval('public.bundles_sequence_seq', 6, false);
SELECT pg_catalog.setval('public.jobs_id_seq', 8, false);
SELECT pg_catalog.setval('public.settings_versions_version_seq', 5, false);
ALTER TABLE ONLY public.analyses
    ADD CONSTRAINT analyses_bundle_key UNIQUE (bundle);
ALTER TABLE ONLY public.analyses
    ADD CONSTRAINT analyses_pkey PRIMARY KEY (serial_number);
ALTER TABLE ONLY public.audit_log
    ADD CONSTRAINT audit_log_pkey PRIMARY KEY (sequence);
ALTER TABLE ONLY public.bundles
    ADD CONSTRAINT bundles_device_id_key UNIQUE (device, id);
ALTER TABLE ONLY public.bundles
    ADD CONSTRAINT bundles_pkey PRIMARY KEY (sequence);
ALTER TABLE ONLY public.capture_requests
    ADD CONSTRAINT capture_requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.chunks
    ADD CONSTRAINT chunks_pkey PRIMARY KEY (upload, start);
ALTER TABLE ONLY public.device_health
    ADD CONSTRAINT device_health_pkey PRIMARY KEY (device);
ALTER TABLE ONLY public.device_labels
    ADD CONSTRAINT device_labels_pkey PRIMARY KEY (device, label);
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT devices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.executables
    ADD CONSTRAINT executables_pkey PRIMARY KEY (build_id, role, name);
ALTER TABLE ONLY public.first_times
    ADD CONSTRAINT first_times_pkey PRIMARY KEY (event);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (device, id);
ALTER TABLE ONLY public.removals
    ADD CONSTRAINT removals_pkey PRIMARY KEY (reason);
ALTER TABLE ONLY public.replay_runs
    ADD CONSTRAINT replay_runs_pkey PRIMARY KEY (bundle, check_name);
ALTER TABLE ONLY public.replays
    ADD CONSTRAINT replays_pkey PRIMARY KEY (bundle);
ALTER TABLE ONLY public.retention_policy
    ADD CONSTRAINT retention_policy_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (secret_hash);
ALTER TABLE ONLY public.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (scope, name);
ALTER TABLE ONLY public.settings_versions
    ADD CONSTRAINT settings_versions_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_secret_hash_key UNIQUE (secret_hash);
ALTER TABLE ONLY public.uploads
    ADD CONSTRAINT uploads_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.usage_apps
    ADD CONSTRAINT usage_apps_pkey PRIMARY KEY (device, period, app);
ALTER TABLE ONLY public.usage_periods
    ADD CONSTRAINT usage_periods_pkey PRIMARY KEY (device, period);
CREATE INDEX analyses_by_version ON public.analyses USING btree (analyzer_version, bundle);
CREATE INDEX bundles_by_age ON public.bundles USING btree (received_ns, size);
CREATE INDEX bundles_by_id ON public.bundles USING btree (id, sequence);
CREATE INDEX bundles_by_key ON public.bundles USING btree (store_key);
CREATE INDEX bundles_with_payloads ON public.bundles USING btree (received_ns) WHERE (has_payloads = 1);
CREATE INDEX capture_requests_by_device ON public.capture_requests USING btree (device);
CREATE INDEX capture_requests_by_scope ON public.capture_requests USING btree (scope);
CREATE INDEX device_labels_by_label ON public.device_labels USING btree (label, device);
CREATE INDEX devices_by_enrolment ON public.devices USING btree (enrolled_by, id);
CREATE INDEX executables_by_key ON public.executables USING btree (store_key);
CREATE UNIQUE INDEX jobs_by_bundle ON public.jobs USING btree (bundle, kind, payload) WHERE (bundle IS NOT NULL);
CREATE INDEX jobs_by_due ON public.jobs USING btree (kind, set_aside, due_ns, id);
CREATE INDEX replays_by_build ON public.replays USING btree (build_id);
CREATE INDEX sessions_by_token ON public.sessions USING btree (token);
CREATE INDEX settings_by_device ON public.settings USING btree (device);
CREATE INDEX uploads_by_device ON public.uploads USING btree (device);
CREATE INDEX uploads_by_expiry ON public.uploads USING btree (expires_ns);
CREATE INDEX usage_apps_suppressed ON public.usage_apps USING btree (device, period, app, suppressed) WHERE (suppressed > 0);
CREATE INDEX usage_periods_by_build ON public.usage_periods USING btree (build, thresholds, device, day, period, model, recorded_ms, captures);
CREATE INDEX usage_periods_by_device ON public.usage_periods USING btree (device, day);
ALTER TABLE ONLY public.analyses
    ADD CONSTRAINT analyses_bundle_fkey FOREIGN KEY (bundle) REFERENCES public.bundles(sequence) ON DELETE CASCADE;
ALTER TABLE ONLY public.bundles
    ADD CONSTRAINT bundles_device_fkey FOREIGN KEY (device) REFERENCES public.devices(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.capture_requests
    ADD CONSTRAINT capture_requests_device_fkey FOREIGN KEY (device) REFERENCES public.devices(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.chunks
    ADD CONSTRAINT chunks_upload_fkey FOREIGN KEY (upload) REFERENCES public.uploads(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.device_health
    ADD CONSTRAINT device_health_device_fkey FOREIGN KEY (device) REFERENCES public.devices(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.device_labels
    ADD CONSTRAINT device_labels_device_fkey FOREIGN KEY (device) REFERENCES public.devices(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT devices_enrolled_by_fkey FOREIGN KEY (enrolled_by) REFERENCES public.tokens(id);
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT devices_id_fkey FOREIGN KEY (id) REFERENCES public.tokens(id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_bundle_fkey FOREIGN KEY (bundle) REFERENCES public.bundles(sequence) ON DELETE CASCADE;
ALTER TABLE ONLY public.receipts
    ADD CONSTRAINT receipts_device_fkey FOREIGN KEY (device) REFERENCES public.devices(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.replay_runs
    ADD CONSTRAINT replay_runs_bundle_fkey FOREIGN KEY (bundle) REFERENCES public.replays(bundle) ON DELETE CASCADE;
ALTER TABLE ONLY public.replays
    ADD CONSTRAINT replays_bundle_fkey FOREIGN KEY (bundle) REFERENCES public.bundles(sequence) ON DELETE CASCADE;
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_token_fkey FOREIGN KEY (token) REFERENCES public.tokens(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.settings
    ADD CONSTRAINT settings_device_fkey FOREIGN KEY (device) REFERENCES public.devices(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.uploads
    ADD CONSTRAINT uploads_device_fkey FOREIGN KEY (device) REFERENCES public.devices(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.usage_apps
    ADD CONSTRAINT usage_apps_device_period_fkey FOREIGN KEY (device, period) REFERENCES public.usage_periods(device, period) ON DELETE CASCADE;
ALTER TABLE ONLY public.usage_periods
    ADD CONSTRAINT usage_periods_device_fkey FOREIGN KEY (device) REFERENCES public.devices(id) ON DELETE CASCADE;
