--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: depbroker_bindings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.depbroker_bindings (
    base text NOT NULL COLLATE pg_catalog."C",
    instance bytea NOT NULL,
    id bytea NOT NULL,
    body text NOT NULL,
    shared text[]
);


--
-- Name: depbroker_history; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.depbroker_history (
    version bigint NOT NULL,
    replaced timestamp with time zone NOT NULL
);


--
-- Name: depbroker_instances; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.depbroker_instances (
    base text NOT NULL COLLATE pg_catalog."C",
    id bytea NOT NULL,
    body text NOT NULL
);


--
-- Name: depbroker_meta; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.depbroker_meta (
    format integer NOT NULL,
    seed text,
    key text,
    notes_version bigint DEFAULT 0 NOT NULL,
    id text DEFAULT md5(((random())::text || (clock_timestamp())::text)) NOT NULL
);


--
-- Name: depbroker_notes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.depbroker_notes (
    name bytea NOT NULL,
    body bytea,
    version bigint NOT NULL,
    written timestamp with time zone NOT NULL
);


--
-- Name: depbroker_revocations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.depbroker_revocations (
    username text NOT NULL,
    cutoff timestamp with time zone NOT NULL,
    version bigint NOT NULL
);


--
-- Name: depbroker_shared; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.depbroker_shared (
    key text NOT NULL COLLATE pg_catalog."C",
    uses bigint NOT NULL,
    delivery text NOT NULL
);


--
-- Name: depbroker_usage; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.depbroker_usage (
    namespace text NOT NULL,
    instances bigint NOT NULL,
    bindings bigint NOT NULL,
    writes bigint DEFAULT 0 NOT NULL,
    shared_writes bigint DEFAULT 0 NOT NULL,
    bytes bigint DEFAULT 0 NOT NULL,
    shared_trail text[] DEFAULT '{}'::text[] NOT NULL
);


--
-- Data for Name: depbroker_bindings; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.depbroker_bindings VALUES ('shop', '\x612f6220c3a900', '\x6669727374', '{"delivered":{"credentials":{"uri":"https://old.example.com:443/a\u0026b","authenticated":true},"apps":[{"app":"rbac","plan":"service","side":"remote","guessed":true}]}}', NULL);
INSERT INTO public.depbroker_bindings VALUES ('shop', '\x612f6220c3a900', '\x7365636f6e64', '{"parameters":{"mountPath":"/bindings/rbac","route":"/events","format":"servicebinding"},"predecessor":"first","delivered":{"credentials":{"type":"http"},"endpoints":[{"host":"rbac-service.platform.svc","ports":["8443"]}],"apps":[]}}', NULL);
INSERT INTO public.depbroker_bindings VALUES ('web', '\x6f776e6564', '\x6f776e6564', '{"delivered":{"credentials":{"uri":"http://old:80"},"apps":[{"app":"rbac","plan":"service","side":"remote","guessed":true}]},"underway":{"credentials":{"uri":"http://new:80"},"endpoints":[{"host":"new","ports":["80"]}],"apps":[{"app":"rbac","plan":"service","side":"remote","guessed":true}]},"dropped":["audit"]}', NULL);
INSERT INTO public.depbroker_bindings VALUES ('web', '\x736861726564', '\x61', '{"delivered":{"credentials":null,"sha256":"2eb58707947badfd917871e624ea5dfa02dd882696e59c69469b9a105e6a7abc"}}', '{web/2eb58707947badfd917871e624ea5dfa02dd882696e59c69469b9a105e6a7abc}');
INSERT INTO public.depbroker_bindings VALUES ('web', '\x736861726564', '\x62', '{"delivered":{"credentials":null,"sha256":"2eb58707947badfd917871e624ea5dfa02dd882696e59c69469b9a105e6a7abc"}}', '{web/2eb58707947badfd917871e624ea5dfa02dd882696e59c69469b9a105e6a7abc}');


--
-- Data for Name: depbroker_history; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.depbroker_history VALUES (0, '2027-01-02 19:15:11.781544+00');


--
-- Data for Name: depbroker_instances; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.depbroker_instances VALUES ('', '\x77616974696e67', '{"namespace":"web","app":"dependency-bundle","plan":"default","parameters":{"consumer":"site","dependencies":[],"optionalDependencies":["audit"]},"pending":true}');
INSERT INTO public.depbroker_instances VALUES ('shop', '\x612f6220c3a900', '{"namespace":"shop","name":"cart-rbac","app":"rbac","plan":"service","parameters":{"consumer":"cart"}}');
INSERT INTO public.depbroker_instances VALUES ('shop', '\x62756e646c65', '{"namespace":"shop","app":"dependency-bundle","plan":"default","parameters":{"consumer":"cart","dependencies":["rbac"]}}');
INSERT INTO public.depbroker_instances VALUES ('web', '\x6661696c6564', '{"namespace":"web","app":"dependency-bundle","plan":"default","parameters":{"consumer":"site"},"platform":"kubernetes","pending":true,"waitingSince":"2026-02-03T04:05:06Z","failure":"gave up"}');
INSERT INTO public.depbroker_instances VALUES ('web', '\x6f776e6564', '{"namespace":"web","app":"rbac","plan":"service","owner":"rbac","ownerUID":"0a1b","made":{"at":"2026-02-03T04:05:06Z","namespaceUID":"2c3d"}}');
INSERT INTO public.depbroker_instances VALUES ('web', '\x736861726564', '{"namespace":"web","app":"rbac","plan":"service"}');


--
-- Data for Name: depbroker_meta; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.depbroker_meta VALUES (3, 'east', NULL, 901324, 'QG44KZC2ROINMASDF6KQHRTHZT');


--
-- Data for Name: depbroker_notes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.depbroker_notes VALUES ('\x6d616e6966657374732f536f75726365207465616d', '\x7b22676f6f64223a7b2266696c6573223a2255457344424251414341414941414141414141414141414141414141414141414141414f4141414164475668625339686348427a4c6e6c68625779737a6a4775776a414d682f4739782f6a50305875774957396367675578754e68537254614a6c595169564f587543415975414f756e622f674e47396a74704b5661546943492b6c6a79724f565064503166397769594c516b4952336345524730733342693049584655454f715537776b396f4c7065583133556c2f79496d6c6f466e54386675794841622b4e693738317a616144447276644c37384d50494a4f4a364e65535a77414141502f2f5545734843464a353241324341414141456745414146424c41514955414251414341414941414141414142536564674e67674141414249424141414f4141414141414141414141414141414141414141414142305a5746744c32467763484d75655746746246424c425159414141414141514142414477414141432b414141414141413d227d2c22686f6c6473223a5b7b22756e6974223a22536f75726365207465616d222c226e616d657370616365223a227465616d222c226e616d65223a2273686f776e222c2273636f7065223a22436c7573746572227d2c7b22756e6974223a22536f75726365207465616d222c226e616d657370616365223a227465616d222c226e616d65223a2268696464656e222c2273636f7065223a22436c7573746572227d5d7d', 901324, '2027-01-02 19:15:11.781544+00');
INSERT INTO public.depbroker_notes VALUES ('\x6d616e6966657374732f66696c65206d616e6966657374732f706f6c6963792e79616d6c', '\x7b22676f6f64223a7b2266696c6573223a22554573444242514143414149414141414141414141414141414141414141414141414156414141416257467561575a6c6333527a4c33427662476c6a65533535595731734e4d677871674d6845416267336d503835554e65534775624336524b45376159645962736f4b766979454a59764874496b66593751553066306b31725151424c5733744e3076395a6a737478685566537767693430614263582f65614e6237686e634d7567356747495a776f744173434e6d5842394137574a503763476b55786843662b734869736d574c4b61754d726d7a4a4c77544c6e4a7741412f2f3951537763497358496c573363414141434a414141415545734241685141464141494141674141414141414c46794a567433414141416951414141425541414141414141414141414141414141414141414141473168626d6c6d5a584e30637939776232787059336b75655746746246424c42515941414141414151414241454d4141414336414141414141413d227d7d', 901324, '2027-01-02 19:15:11.781544+00');
INSERT INTO public.depbroker_notes VALUES ('\x6d616e6966657374732f6f70657261746f72', '\x7b22686f6c6473223a5b7b226e616d657370616365223a22706c6174666f726d222c226e616d65223a226175646974222c2273636f7065223a22436c7573746572227d5d7d', 901324, '2027-01-02 19:15:11.781544+00');


--
-- Data for Name: depbroker_revocations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.depbroker_revocations VALUES ('shop', '2026-01-02 03:04:05.678901+00', 901324);


--
-- Data for Name: depbroker_shared; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.depbroker_shared VALUES ('web/2eb58707947badfd917871e624ea5dfa02dd882696e59c69469b9a105e6a7abc', 2, '{"credentials":{"ca.crt":"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"},"apps":[]}');


--
-- Data for Name: depbroker_usage; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.depbroker_usage VALUES ('web', 4, 3, 468445, 723600, 2272, '{"{\"step\":723600}"}');
INSERT INTO public.depbroker_usage VALUES ('shop', 2, 2, 428922, 93736, 678, '{"{\"step\":93736}"}');


--
-- Name: depbroker_bindings depbroker_bindings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.depbroker_bindings
    ADD CONSTRAINT depbroker_bindings_pkey PRIMARY KEY (base, instance, id);


--
-- Name: depbroker_history depbroker_history_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.depbroker_history
    ADD CONSTRAINT depbroker_history_pkey PRIMARY KEY (version);


--
-- Name: depbroker_instances depbroker_instances_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.depbroker_instances
    ADD CONSTRAINT depbroker_instances_pkey PRIMARY KEY (base, id);


--
-- Name: depbroker_notes depbroker_notes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.depbroker_notes
    ADD CONSTRAINT depbroker_notes_pkey PRIMARY KEY (name);


--
-- Name: depbroker_revocations depbroker_revocations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.depbroker_revocations
    ADD CONSTRAINT depbroker_revocations_pkey PRIMARY KEY (username);


--
-- Name: depbroker_shared depbroker_shared_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.depbroker_shared
    ADD CONSTRAINT depbroker_shared_pkey PRIMARY KEY (key);


--
-- Name: depbroker_usage depbroker_usage_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.depbroker_usage
    ADD CONSTRAINT depbroker_usage_pkey PRIMARY KEY (namespace);


--
-- Name: depbroker_notes_version_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX depbroker_notes_version_idx ON public.depbroker_notes USING btree (version);


--
-- Name: depbroker_bindings depbroker_bindings_base_instance_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.depbroker_bindings
    ADD CONSTRAINT depbroker_bindings_base_instance_fkey FOREIGN KEY (base, instance) REFERENCES public.depbroker_instances(base, id);


--
-- PostgreSQL database dump complete
--


