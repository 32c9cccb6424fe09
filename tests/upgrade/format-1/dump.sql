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

CREATE SCHEMA reporting;

COMMENT ON SCHEMA reporting IS 'History and plans, for reports. Amounts are cores, bytes and counts; ranges include their start and not their end.';

CREATE TYPE public.placement_value AS (
	stage smallint,
	starts_at timestamp with time zone,
	ends_at timestamp with time zone,
	containers integer,
	node text,
	resources jsonb,
	occurrence timestamp with time zone,
	at_risk boolean
);

CREATE TYPE public.stage_value AS (
	resources jsonb,
	containers integer,
	gang integer,
	duration bigint,
	labels jsonb,
	same_rack boolean
);

CREATE FUNCTION public.capacity_during(of_plan text, since timestamp with time zone, until timestamp with time zone) RETURNS TABLE(starts_at timestamp with time zone, ends_at timestamp with time zone, resource text, amount numeric)
    LANGUAGE sql STABLE
    AS $$
    with versions as (
        select version, capacity, greatest(recorded_at, since) as starts_at, least(superseded_at, until) as ends_at
        from plans where name = of_plan and recorded_at < until and (superseded_at is null or superseded_at > since)
    ), changes as (
        select c.* from capacity_changes c join versions using (version) where plan = of_plan
    ), edges as (
        select distinct v.version, edge from versions v left join changes c using (version),
            unnest(array[v.starts_at, v.ends_at, c.starts_at, c.ends_at]) edge
        where edge between v.starts_at and v.ends_at
    ), steps as (
        select version, edge as starts_at, lead(edge) over (partition by version order by edge) as ends_at from edges
    ), parts as (
        select version, null as node, capacity as amounts, 1 as sign, null::tstzrange as during from versions
        union all
        select version, name, n.capacity, 1, null from plan_nodes n join versions using (version) where plan = of_plan
        union all
        select version, node, amounts, sign, tstzrange(starts_at, ends_at)
        from changes, lateral (values (added, 1), (removed, -1)) change (amounts, sign)
    ), by_node as (
        select s.version, s.starts_at, s.ends_at, p.node, key as resource, greatest(sum(sign * value::numeric), 0) as amount
        from steps s join parts p on p.version = s.version and coalesce(p.during @> s.starts_at, true), jsonb_each(amounts)
        where s.ends_at is not null
        group by 1, 2, 3, 4, 5
    )
    select n.starts_at, n.ends_at, resource, sum(case when exists (
        select from changes c
        where c.version = n.version and c.added is null and c.removed is null and coalesce(c.node = n.node, true)
            and tstzrange(c.starts_at, c.ends_at) @> n.starts_at
    ) then 0 else amount end)
    from by_node n group by 1, 2, 3
$$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.containers (
    id bigint NOT NULL,
    application bigint NOT NULL,
    attempt integer NOT NULL,
    index integer NOT NULL,
    ask text NOT NULL,
    resources jsonb NOT NULL,
    tags jsonb,
    node text NOT NULL,
    reservation bigint,
    state text NOT NULL,
    ending text,
    exit_code integer,
    granted_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    kill_at timestamp with time zone,
    ended_at timestamp with time zone,
    plan text
)
WITH (fillfactor='70');

CREATE FUNCTION public.containers_during(since timestamp with time zone, until timestamp with time zone) RETURNS SETOF public.containers
    LANGUAGE sql STABLE
    AS $$
    select k.* from length_classes c, lateral (
        select * from containers
        where length_class(ended_at - granted_at) = c.class
            and granted_at >= greatest(since, '1970-01-01') - c.longest and granted_at < until
            and (ended_at is null or ended_at > since)
        offset 0
    ) k
$$;

CREATE FUNCTION public.hours(starts_at timestamp with time zone, ends_at timestamp with time zone) RETURNS numeric
    LANGUAGE sql IMMUTABLE
    RETURN (GREATEST(EXTRACT(epoch FROM (ends_at - starts_at)), (0)::numeric) / (3600)::numeric);

CREATE FUNCTION public.hours_of(of_id bigint, of_version integer, its_plan text, its_end timestamp with time zone, since timestamp with time zone, until timestamp with time zone) RETURNS TABLE(resource text, promised numeric, asked numeric, delivered numeric, idle numeric)
    LANGUAGE sql STABLE
    AS $$
    select p.resource, p.promised, least(d.asked, p.past), least(d.delivered, p.past),
        case when its_plan in (select name from plans where target ->> 'kind' <> 'none') then p.past - least(d.asked, p.past) end
    from (
        select key as resource,
            sum(containers * value::numeric * hours(greatest(starts_at, since), least(ends_at, until))) as promised,
            sum(containers * value::numeric * hours(greatest(starts_at, since), least(ends_at, until, now()))) as past
        from placements p, jsonb_each(size)
        where (p.reservation, p.version) = (of_id, of_version) and ends_at > since and starts_at < until
        group by key
    ) p, lateral (
        select coalesce(sum((asked -> p.resource)::numeric * length), 0) as asked,
            coalesce(sum((delivered -> p.resource)::numeric * length), 0) as delivered
        from (
            select asked, delivered, hours(greatest(at, since), least(lead(at) over (order by at), its_end, until, now())) as length
            from deliveries where deliveries.reservation = of_id
        ) steps
    ) d
$$;

CREATE FUNCTION public.length_class(length interval) RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (length <= '01:00:00'::interval) THEN 0 WHEN (length <= '08:00:00'::interval) THEN 1 WHEN (length <= '48:00:00'::interval) THEN 2 WHEN (length <= '336:00:00'::interval) THEN 3 WHEN (length <= '2400:00:00'::interval) THEN 4 ELSE 5 END;

CREATE TABLE public.reservations (
    id bigint NOT NULL,
    version integer NOT NULL,
    plan text NOT NULL COLLATE pg_catalog."C",
    name text,
    owner text NOT NULL COLLATE pg_catalog."C",
    earliest_start timestamp with time zone NOT NULL,
    deadline timestamp with time zone NOT NULL,
    combine text NOT NULL,
    prefer text NOT NULL,
    movable boolean NOT NULL,
    priority integer NOT NULL,
    starts_at timestamp with time zone NOT NULL,
    ends_at timestamp with time zone NOT NULL,
    cancelled boolean NOT NULL,
    at_risk boolean NOT NULL,
    accepted_at timestamp with time zone NOT NULL,
    change text NOT NULL,
    reason text,
    recorded_at timestamp with time zone NOT NULL,
    recorded_by text NOT NULL,
    superseded_at timestamp with time zone,
    idempotency_key text,
    request_hash bytea,
    shared_with jsonb,
    if_full text NOT NULL,
    waiting boolean NOT NULL,
    recurrence jsonb,
    pattern_key timestamp with time zone,
    yarn_id text,
    namespace text
);

CREATE FUNCTION public.reservations_during(since timestamp with time zone, until timestamp with time zone) RETURNS SETOF public.reservations
    LANGUAGE sql STABLE
    AS $$
    select r.* from length_classes c, lateral (
        select * from reservations
        where superseded_at is null and length_class(ends_at - starts_at) = c.class
            and starts_at >= greatest(since, '1970-01-01') - c.longest and starts_at < until and ends_at > since
        offset 0
    ) r
$$;

CREATE TABLE public.runs (
    occupant text NOT NULL,
    namespace text NOT NULL,
    name text NOT NULL,
    plan text NOT NULL,
    node text NOT NULL,
    reservation bigint,
    resources jsonb NOT NULL,
    started_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone,
    ending text
);

CREATE FUNCTION public.runs_during(since timestamp with time zone, until timestamp with time zone) RETURNS SETOF public.runs
    LANGUAGE sql STABLE
    AS $$
    select r.* from length_classes c, lateral (
        select * from runs
        where length_class(ended_at - started_at) = c.class
            and started_at >= greatest(since, '1970-01-01') - c.longest and started_at < until
            and (ended_at is null or ended_at > since)
        offset 0
    ) r
$$;

CREATE FUNCTION reporting.group_hours(since timestamp with time zone, until timestamp with time zone) RETURNS TABLE(group_name text, resource text, promised numeric, asked numeric, delivered numeric, idle numeric)
    LANGUAGE sql STABLE
    AS $$
    select group_name, resource, sum(promised), sum(asked), sum(delivered), sum(idle)
    from reporting.user_hours(since, until) join reporting.group_members on member = owner and upper_inf(during) group by 1, 2
$$;

COMMENT ON FUNCTION reporting.group_hours(since timestamp with time zone, until timestamp with time zone) IS 'user_hours for each group, by its present members. Someone in two groups counts in both.';

CREATE FUNCTION reporting.load(of_plan text, since timestamp with time zone, until timestamp with time zone, bucket interval DEFAULT '1 day'::interval, zone text DEFAULT 'UTC'::text) RETURNS TABLE(starts_at timestamp with time zone, ends_at timestamp with time zone, resource text, capacity numeric, reserved numeric, used numeric)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    SET jit TO 'off'
    AS $$
    with edges as materialized (
        -- Days and months follow the zone's calendar; shorter buckets are exact.
        select array_agg(distinct edge order by edge) as edges from (
            select case when extract(day from bucket) + extract(month from bucket) + extract(year from bucket) > 0
                then ((since at time zone zone) + step * bucket) at time zone zone else since + step * bucket end
            from generate_series(0, (extract(epoch from until - since) / extract(epoch from bucket) * 1.1)::integer + 1) step
            union all select until
        ) steps (edge) where edge <= until
    ), pieces as (
        select 'capacity' as kind, starts_at, ends_at, resource, amount from capacity_during(of_plan, since, until)
        union all
        select 'reserved', p.starts_at, p.ends_at, key, containers * value::numeric
        from reservations_during(since, until) r, lateral (
            select * from placements p
            where (p.reservation, p.version) = (r.id, r.version) and p.ends_at > since and p.starts_at < until offset 0
        ) p, jsonb_each(size)
        where r.plan = of_plan
        union all
        select 'used', granted_at, coalesce(ended_at, now()), key, value::numeric
        from containers_during(since, until), jsonb_each(resources) where plan = of_plan
        union all
        select 'used', started_at, coalesce(ended_at, now()), key, value::numeric
        from runs_during(since, until), jsonb_each(resources) where plan = of_plan
    ), sums as (
        select slot, resource, kind, sum(amount * hours(greatest(starts_at, edges[slot]), least(ends_at, edges[slot + 1]))) as total
        from pieces, edges, generate_series(greatest(width_bucket(starts_at, edges), 1), least(width_bucket(ends_at, edges), cardinality(edges) - 1)) slot
        group by 1, 2, 3
    )
    select edges[slot], edges[slot + 1], resource, coalesce(sum(total) filter (where kind = 'capacity'), 0),
        coalesce(sum(total) filter (where kind = 'reserved'), 0), coalesce(sum(total) filter (where kind = 'used'), 0)
    from edges, generate_series(1, cardinality(edges) - 1) slot cross join (select distinct resource from sums) resources
        left join sums using (slot, resource)
    group by 1, 2, 3 order by 1, 3
$$;

COMMENT ON FUNCTION reporting.load(of_plan text, since timestamp with time zone, until timestamp with time zone, bucket interval, zone text) IS 'One plan in buckets that start at since, in resource-hours. used counts every container on its nodes, borrowers too.';

CREATE FUNCTION reporting.plan_at(of_plan text, instant timestamp with time zone) RETURNS TABLE(reservation bigint, version integer, owner text, node text, during tstzrange, at_risk boolean, resource text, amount numeric)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    select r.id, r.version, r.owner, p.node, tstzrange(p.starts_at, p.ends_at), p.at_risk, key, containers * value::numeric
    from reservations r join placements p on (p.reservation, p.version) = (r.id, r.version), jsonb_each(size)
    where r.plan = of_plan and r.recorded_at <= instant and (r.superseded_at is null or instant < r.superseded_at)
        and r.ends_at > instant and p.ends_at > instant
$$;

COMMENT ON FUNCTION reporting.plan_at(of_plan text, instant timestamp with time zone) IS 'The plan as it stood: what was running or still to come at an instant, as was known then.';

CREATE FUNCTION reporting.plan_hours(since timestamp with time zone, until timestamp with time zone) RETURNS TABLE(plan text, resource text, promised numeric, asked numeric, delivered numeric, idle numeric)
    LANGUAGE sql STABLE
    AS $$
    select plan, resource, sum(promised), sum(asked), sum(delivered), sum(idle) from reporting.reservation_hours(since, until) group by 1, 2
$$;

COMMENT ON FUNCTION reporting.plan_hours(since timestamp with time zone, until timestamp with time zone) IS 'reservation_hours for each plan.';

CREATE FUNCTION reporting.reservation_hours(since timestamp with time zone, until timestamp with time zone) RETURNS TABLE(reservation bigint, plan text, owner text, resource text, promised numeric, asked numeric, delivered numeric, idle numeric)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    SET jit TO 'off'
    AS $$
    select r.id, r.plan, r.owner, h.*
    from reservations_during(since, until) r, hours_of(r.id, r.version, r.plan, r.ends_at, since, until) h
$$;

COMMENT ON FUNCTION reporting.reservation_hours(since timestamp with time zone, until timestamp with time zone) IS 'Resource-hours within an interval. promised includes what is still to come. Of what has passed, asked is what its applications wanted, delivered what they held, and idle what nobody wanted; idle is null in a plan that no scheduler delivers.';

CREATE FUNCTION reporting.user_hours(since timestamp with time zone, until timestamp with time zone) RETURNS TABLE(owner text, resource text, promised numeric, asked numeric, delivered numeric, idle numeric)
    LANGUAGE sql STABLE
    AS $$
    select owner, resource, sum(promised), sum(asked), sum(delivered), sum(idle) from reporting.reservation_hours(since, until) group by 1, 2
$$;

COMMENT ON FUNCTION reporting.user_hours(since timestamp with time zone, until timestamp with time zone) IS 'reservation_hours for each owner.';

CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);

CREATE TABLE public.accounts (
    user_name text NOT NULL,
    account text
);

CREATE TABLE public.allocations (
    reservation bigint NOT NULL,
    version integer NOT NULL,
    "position" integer NOT NULL,
    stage smallint NOT NULL,
    starts_at timestamp with time zone NOT NULL,
    ends_at timestamp with time zone NOT NULL,
    containers integer NOT NULL,
    node text,
    resources jsonb,
    occurrence timestamp with time zone,
    occurrence_at_risk boolean
);

CREATE TABLE public.applications (
    id bigint NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C",
    request jsonb NOT NULL,
    account jsonb NOT NULL,
    secret bytea NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    reservation bigint,
    priority integer NOT NULL,
    state text NOT NULL,
    attempt integer NOT NULL,
    exit_code integer,
    reason text,
    submitted_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    ended_at timestamp with time zone,
    progress jsonb NOT NULL
)
WITH (fillfactor='70');

CREATE TABLE public.attempts (
    application bigint NOT NULL,
    number integer NOT NULL,
    ended_at timestamp with time zone NOT NULL,
    reason text NOT NULL
);

CREATE TABLE public.capacity_changes (
    plan text NOT NULL,
    version integer NOT NULL,
    "position" integer NOT NULL,
    starts_at timestamp with time zone NOT NULL,
    ends_at timestamp with time zone,
    node text,
    added jsonb,
    removed jsonb,
    reason text
);

CREATE TABLE public.deliveries (
    reservation bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    asked jsonb NOT NULL,
    delivered jsonb NOT NULL
);

CREATE TABLE public.epoch (
    is_the_row boolean DEFAULT true NOT NULL,
    epoch bigint NOT NULL,
    CONSTRAINT epoch_is_the_row_check CHECK (is_the_row)
);

CREATE TABLE public.events (
    id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    kind text NOT NULL,
    actor text NOT NULL,
    plan text,
    reservation bigint,
    subject text
);

CREATE TABLE public.expansions (
    reservation bigint NOT NULL,
    version integer NOT NULL,
    until timestamp with time zone NOT NULL
);

CREATE TABLE public.groups (
    id bigint NOT NULL,
    name text NOT NULL,
    members text[] NOT NULL,
    recorded_at timestamp with time zone NOT NULL,
    recorded_by text NOT NULL,
    superseded_at timestamp with time zone
);

ALTER TABLE public.groups ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.groups_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE VIEW public.length_classes AS
 SELECT "*VALUES*".column1 AS class,
    "*VALUES*".column2 AS longest
   FROM (VALUES (0,'01:00:00'::interval), (1,'08:00:00'::interval), (2,'48:00:00'::interval), (3,'336:00:00'::interval), (4,'2400:00:00'::interval), (5,'200 years'::interval)) "*VALUES*";

CREATE TABLE public.nodes (
    name text NOT NULL,
    capacity jsonb NOT NULL,
    rack text,
    labels jsonb NOT NULL,
    devices jsonb NOT NULL,
    address text,
    single_account boolean NOT NULL,
    enforces_limits boolean NOT NULL,
    session text,
    is_drained boolean NOT NULL,
    is_lost boolean NOT NULL,
    devices_out jsonb NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    is_removed boolean NOT NULL
);

CREATE TABLE public.occurrences (
    reservation bigint NOT NULL,
    version integer NOT NULL,
    occurrence timestamp with time zone NOT NULL,
    "position" integer NOT NULL,
    stage smallint NOT NULL,
    starts_at timestamp with time zone NOT NULL,
    ends_at timestamp with time zone NOT NULL,
    containers integer NOT NULL,
    node text,
    resources jsonb,
    at_risk boolean NOT NULL
);

CREATE TABLE public.output (
    container bigint NOT NULL,
    "position" integer NOT NULL,
    application bigint NOT NULL,
    serial bigint NOT NULL,
    stream text NOT NULL,
    data bytea NOT NULL
);

ALTER TABLE public.output ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.output_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.own_login (
    name text NOT NULL,
    password text NOT NULL
);

CREATE TABLE public.stages (
    reservation bigint NOT NULL,
    version integer NOT NULL,
    stage smallint NOT NULL,
    resources jsonb NOT NULL,
    containers integer NOT NULL,
    gang integer NOT NULL,
    duration interval NOT NULL,
    labels jsonb,
    same_rack boolean NOT NULL
);

CREATE VIEW public.placements AS
 SELECT p.reservation,
    p.version,
    p.occurrence,
    p.stage,
    p.starts_at,
    p.ends_at,
    p.containers,
    p.node,
    p.at_risk,
    COALESCE(p.resources, ( SELECT s.resources
           FROM public.stages s
          WHERE ((s.reservation = p.reservation) AND (s.version = p.version) AND (s.stage = p.stage)))) AS size
   FROM ( SELECT a.reservation,
            a.version,
            NULL::timestamp with time zone AS occurrence,
            a.stage,
            a.starts_at,
            a.ends_at,
            a.containers,
            a.node,
            a.resources,
            r.at_risk
           FROM (public.allocations a
             JOIN public.reservations r USING (version))
          WHERE ((r.id = a.reservation) AND (r.recurrence IS NULL))
        UNION ALL
         SELECT occurrences.reservation,
            occurrences.version,
            occurrences.occurrence,
            occurrences.stage,
            occurrences.starts_at,
            occurrences.ends_at,
            occurrences.containers,
            occurrences.node,
            occurrences.resources,
            occurrences.at_risk
           FROM public.occurrences) p;

CREATE TABLE public.plan_nodes (
    plan text NOT NULL,
    version integer NOT NULL,
    "position" integer NOT NULL,
    name text NOT NULL,
    capacity jsonb NOT NULL,
    rack text,
    labels jsonb
);

CREATE TABLE public.plans (
    name text NOT NULL,
    version integer NOT NULL,
    capacity jsonb,
    follow jsonb,
    target jsonb NOT NULL,
    at_end text NOT NULL,
    horizon interval NOT NULL,
    grace interval NOT NULL,
    "freeze" interval NOT NULL,
    idle interval,
    granularity interval,
    notice interval,
    max_length interval,
    max_priority integer NOT NULL,
    container_defaults jsonb,
    quota jsonb,
    rules jsonb,
    access jsonb NOT NULL,
    recorded_at timestamp with time zone NOT NULL,
    recorded_by text NOT NULL,
    superseded_at timestamp with time zone
);

CREATE VIEW public.plan_values AS
 SELECT p.name,
    p.version,
    p.recorded_at,
    p.superseded_at,
    jsonb_strip_nulls(((to_jsonb(p.*) - '{name,version,recorded_at,recorded_by,superseded_at}'::text[]) || jsonb_build_object('nodes', ( SELECT jsonb_agg((to_jsonb(n.*) - '{plan,version,position}'::text[]) ORDER BY n."position") AS jsonb_agg
           FROM public.plan_nodes n
          WHERE ((n.plan = p.name) AND (n.version = p.version))), 'capacity_changes', ( SELECT jsonb_agg(jsonb_build_object('start', c.starts_at, 'end', c.ends_at, 'node', c.node, 'add', c.added, 'remove', c.removed, 'reason', c.reason) ORDER BY c."position") AS jsonb_agg
           FROM public.capacity_changes c
          WHERE ((c.plan = p.name) AND (c.version = p.version)))))) AS settings
   FROM public.plans p;

CREATE TABLE public.queues (
    path text NOT NULL,
    guarantee jsonb,
    maximum jsonb,
    weight integer NOT NULL,
    policy text NOT NULL,
    state text NOT NULL,
    user_limit jsonb,
    max_applications integer,
    max_running integer,
    max_running_per_user integer,
    max_priority integer,
    driver_share text,
    locality_delay interval,
    grace interval,
    preemptible boolean NOT NULL,
    constraints jsonb,
    submit jsonb,
    administer jsonb,
    recorded_at timestamp with time zone NOT NULL,
    recorded_by text NOT NULL,
    superseded_at timestamp with time zone
);

CREATE TABLE public.refusals (
    event bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    plan text NOT NULL,
    owner text NOT NULL,
    reservation bigint,
    code text NOT NULL,
    detail text NOT NULL,
    request jsonb NOT NULL,
    shortfall jsonb NOT NULL,
    proved boolean NOT NULL
);

CREATE VIEW public.reservation_values AS
 SELECT r.id,
    r.version,
    r.plan,
    r.name,
    r.owner,
    r.earliest_start,
    r.deadline,
    r.combine,
    r.prefer,
    r.movable,
    r.priority,
    r.starts_at,
    r.ends_at,
    r.cancelled,
    r.at_risk,
    r.accepted_at,
    r.change,
    r.reason,
    r.recorded_at,
    r.recorded_by,
    r.superseded_at,
    r.idempotency_key,
    r.request_hash,
    r.shared_with,
    r.if_full,
    r.waiting,
    r.recurrence,
    r.pattern_key,
    r.yarn_id,
    r.namespace,
    ARRAY( SELECT ROW(stages.resources, stages.containers, stages.gang, ((date_part('epoch'::text, stages.duration) * (1000)::double precision))::bigint, stages.labels, stages.same_rack)::public.stage_value AS "row"
           FROM public.stages
          WHERE ((stages.reservation = r.id) AND (stages.version = r.version))
          ORDER BY stages.stage) AS stages,
    ARRAY( SELECT ROW(allocations.stage, allocations.starts_at, allocations.ends_at, allocations.containers, allocations.node, allocations.resources, allocations.occurrence, allocations.occurrence_at_risk)::public.placement_value AS "row"
           FROM public.allocations
          WHERE ((allocations.reservation = r.id) AND (allocations.version = r.version))
          ORDER BY allocations."position") AS allocation
   FROM public.reservations r;

CREATE TABLE public.sign_ins (
    hash bytea NOT NULL,
    is_link boolean NOT NULL,
    sealed_token bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE public.tokens (
    id bigint NOT NULL,
    hash bytea NOT NULL,
    user_name text NOT NULL,
    role text NOT NULL,
    name text,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone,
    revoked_at timestamp with time zone
);

CREATE TABLE public.webhooks (
    id bigint NOT NULL,
    url text NOT NULL,
    secret bytea NOT NULL,
    kinds text[] NOT NULL,
    plan text,
    delivered_until bigint NOT NULL,
    last_error text
);

ALTER TABLE public.webhooks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.webhooks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE VIEW reporting.allocations AS
 SELECT r.id AS reservation,
    r.plan,
    r.owner,
    p.occurrence,
    p.stage,
    p.node,
    p.starts_at,
    p.ends_at,
    tstzrange(p.starts_at, p.ends_at) AS during,
    p.at_risk,
    p.containers,
    jsonb_each.key AS resource,
    ((p.containers)::numeric * (jsonb_each.value)::numeric) AS amount
   FROM (public.reservations r
     JOIN public.placements p ON (((p.reservation = r.id) AND (p.version = r.version)))),
    LATERAL jsonb_each(p.size) jsonb_each(key, value)
  WHERE (r.superseded_at IS NULL);

COMMENT ON VIEW reporting.allocations IS 'What is promised, one row for each resource. A series has rows for each occurrence up to its plan''s horizon. What was cancelled keeps only the part that had passed.';

CREATE VIEW reporting.applications AS
 SELECT applications.id AS application,
    (applications.request ->> 'name'::text) AS name,
    applications.owner,
    applications.queue,
    ((applications.request ->> 'reservation'::text))::bigint AS reservation,
    applications.priority,
    applications.state,
    applications.attempt AS attempts,
    applications.exit_code,
    applications.reason,
    applications.submitted_at,
    applications.started_at,
    applications.ended_at,
    (COALESCE(applications.started_at, applications.ended_at, now()) - applications.submitted_at) AS waited
   FROM public.applications;

COMMENT ON VIEW reporting.applications IS 'Jobs and driven applications, without their commands and environments.';

COMMENT ON COLUMN reporting.applications.waited IS 'From its submission to its first container, or so far.';

CREATE VIEW reporting.container_runs AS
 SELECT c.id AS container,
    c.application,
    c.attempt,
    a.owner,
    c.plan,
    c.reservation,
    c.node,
    c.granted_at,
    c.started_at,
    c.ended_at,
    tstzrange(c.granted_at, COALESCE(c.ended_at, GREATEST(c.granted_at, now()))) AS during,
    c.ending,
    c.exit_code,
    jsonb_each.key AS resource,
    (jsonb_each.value)::numeric AS amount,
    NULL::text AS pod
   FROM (public.containers c
     JOIN public.applications a ON ((a.id = c.application))),
    LATERAL jsonb_each(c.resources) jsonb_each(key, value)
UNION ALL
 SELECT NULL::bigint AS container,
    NULL::bigint AS application,
    NULL::integer AS attempt,
    COALESCE(r.owner, ('namespace:'::text || p.namespace)) AS owner,
    p.plan,
    p.reservation,
    p.node,
    p.started_at AS granted_at,
    p.started_at,
    p.ended_at,
    tstzrange(p.started_at, COALESCE(p.ended_at, GREATEST(p.started_at, now()))) AS during,
    p.ending,
    NULL::integer AS exit_code,
    jsonb_each.key AS resource,
    (jsonb_each.value)::numeric AS amount,
    ((p.namespace || '/'::text) || p.name) AS pod
   FROM (public.runs p
     LEFT JOIN public.reservations r ON (((r.id = p.reservation) AND (r.version = 1)))),
    LATERAL jsonb_each(p.resources) jsonb_each(key, value);

COMMENT ON VIEW reporting.container_runs IS 'What containers and pods held, one row for each resource. One that still runs counts until now.';

COMMENT ON COLUMN reporting.container_runs.pod IS 'On Kubernetes, in place of container and application. A pod with no reservation has the owner namespace:NAME.';

CREATE VIEW reporting.events AS
 SELECT events.id AS event,
    events.at,
    events.kind,
    events.actor,
    events.plan,
    events.reservation,
    events.subject
   FROM public.events;

COMMENT ON VIEW reporting.events IS 'Everything that happened, in the order of commit.';

CREATE VIEW reporting.group_members AS
 SELECT groups.name AS group_name,
    unnest(groups.members) AS member,
    tstzrange(groups.recorded_at, groups.superseded_at) AS during
   FROM public.groups;

COMMENT ON VIEW reporting.group_members IS 'Who was in each group, and when.';

CREATE VIEW reporting.preemptions AS
 SELECT run.container,
    run.application,
    run.owner,
    run.plan,
    run.node,
    run.started_at,
    run.ended_at,
    run.resource,
    run.amount,
    ((run.amount * GREATEST(EXTRACT(epoch FROM (upper(run.during) - run.started_at)), (0)::numeric)) / (3600)::numeric) AS lost_hours,
    run.pod
   FROM reporting.container_runs run
  WHERE ((run.ending = 'preempted'::text) OR ((run.ending = 'aborted'::text) AND (EXISTS ( SELECT
           FROM public.containers cause
          WHERE ((cause.application = run.application) AND (cause.ending = 'preempted'::text) AND ((cause.attempt = run.attempt) AND (cause.granted_at = run.granted_at)))))));

COMMENT ON VIEW reporting.preemptions IS 'Containers that had to give way, and the rest of their gangs. lost_hours is all that they had run, as if they saved nothing.';

CREATE VIEW reporting.refusals AS
 SELECT refusals.event AS refusal,
    refusals.at,
    refusals.plan,
    refusals.owner,
    refusals.reservation,
    refusals.code,
    refusals.detail,
    refusals.proved,
    (refusals.request ->> 'name'::text) AS name,
    ((refusals.request ->> 'earliest_start'::text))::timestamp with time zone AS earliest_start,
    ((refusals.request ->> 'deadline'::text))::timestamp with time zone AS deadline
   FROM public.refusals;

COMMENT ON VIEW reporting.refusals IS 'Requests that were turned away, at most 1,000 an hour for each owner. A refused update has its reservation.';

CREATE VIEW reporting.reservation_versions AS
 SELECT reservations.id AS reservation,
    reservations.version,
    reservations.change,
    reservations.reason,
    reservations.recorded_by AS changed_by,
    tstzrange(reservations.recorded_at, reservations.superseded_at) AS current_during,
    reservations.recorded_at AS changed_at,
    reservations.plan,
    reservations.name,
    reservations.owner,
    reservations.earliest_start,
    reservations.deadline,
    reservations.starts_at,
    NULLIF(reservations.ends_at, '9999-12-31 23:59:59.999+00'::timestamp with time zone) AS ends_at,
    reservations.priority,
    reservations.movable,
    (reservations.recurrence IS NOT NULL) AS recurs,
    reservations.waiting,
    reservations.cancelled,
    reservations.at_risk
   FROM public.reservations;

COMMENT ON VIEW reporting.reservation_versions IS 'Every version of every reservation, with who made it and why.';

CREATE VIEW reporting.reservations AS
 SELECT reservations.id AS reservation,
    reservations.version,
    reservations.plan,
    reservations.name,
    reservations.owner,
        CASE
            WHEN reservations.cancelled THEN 'cancelled'::text
            WHEN reservations.waiting THEN 'waiting'::text
            WHEN (now() < reservations.starts_at) THEN 'scheduled'::text
            WHEN (now() < reservations.ends_at) THEN 'active'::text
            ELSE 'ended'::text
        END AS state,
    reservations.at_risk,
    reservations.reason,
    reservations.accepted_at,
    reservations.earliest_start,
    reservations.deadline,
    reservations.starts_at,
    NULLIF(reservations.ends_at, '9999-12-31 23:59:59.999+00'::timestamp with time zone) AS ends_at,
        CASE
            WHEN (NOT reservations.waiting) THEN GREATEST((reservations.starts_at - GREATEST(reservations.earliest_start, reservations.accepted_at)), '00:00:00'::interval)
            ELSE NULL::interval
        END AS delay,
    reservations.priority,
    reservations.movable,
    (reservations.recurrence IS NOT NULL) AS recurs
   FROM public.reservations
  WHERE (reservations.superseded_at IS NULL);

COMMENT ON VIEW reporting.reservations IS 'Each reservation as it is now. An open-ended series has no ends_at.';

COMMENT ON COLUMN reporting.reservations.delay IS 'How much later it starts than its owner would have let it.';

CREATE VIEW reporting.shortfalls AS
 SELECT refusals.event AS refusal,
    refusals.at,
    refusals.plan,
    refusals.owner,
    refusals.code,
    s.resource,
    tstzrange(s.start, s."end") AS during,
    s.needed,
    s.free
   FROM public.refusals,
    LATERAL jsonb_to_recordset(refusals.shortfall) s(resource text, start timestamp with time zone, "end" timestamp with time zone, needed numeric, free numeric);

COMMENT ON VIEW reporting.shortfalls IS 'For each refusal, what was short and when.';

INSERT INTO public._sqlx_migrations VALUES
	(1, 'plans', '2027-01-02 13:35:19.407561+00', true, '\x1310f6e226afec1d1baf2ebbcc9a3686bf716f2caa9e80e3c1c237fe56cc35a117d20f5920a6dc49805c7f8c0b55333b', 36999749),
	(2, 'cluster', '2027-01-02 13:35:19.445364+00', true, '\x1c587babf41e847f48dfdfd296776b4b857fd71f543c3f7b82f04f21c19c3b4673b9846e8c3e6f348d8ceacbbdca622c', 17602896),
	(3, 'history', '2027-01-02 13:35:19.463481+00', true, '\x8582377deb950090a8075aaa68eeb6dd1bafd540965a37e3a3e710ca3c15fbf38923dc44517621e232e04d9870d536d1', 23637081),
	(4, 'reporting', '2027-01-02 13:35:19.487558+00', true, '\x471be4c68c30f675bdbad07dd811fa8e86e0e8fd72243707a653633dd142752d5b4ccc35125e084a0bf5a923817e292f', 11701831),
	(6, 'sign ins', '2027-01-02 13:35:19.499777+00', true, '\xa90635e3a5d71f241bb05f65a937a5cc199628f4dd634a71618feab8837469ef69fcae07a80853412cb5ee61a3332522', 3705364);

INSERT INTO public.accounts VALUES
	('ada', 'ada'),
	('bob', 'bob'),
	('cy', NULL);

INSERT INTO public.allocations VALUES
	(1, 1, 0, 0, '2027-01-02 13:35:20.872+00', '2027-01-02 14:35:20.872+00', 1, NULL, NULL, NULL, NULL),
	(2, 1, 0, 0, '2027-01-02 13:35:20.875+00', '2027-01-02 14:35:20.875+00', 1, NULL, NULL, NULL, NULL),
	(3, 1, 0, 0, '2027-01-02 13:35:20.877+00', '2027-01-02 13:35:22.377+00', 1, NULL, NULL, NULL, NULL),
	(3, 2, 0, 0, '2027-01-02 13:35:20.877+00', '2027-01-02 13:35:22.377+00', 1, NULL, NULL, NULL, NULL),
	(3, 2, 1, 0, '2027-01-02 13:35:20.877+00', '2027-01-02 13:35:20.883+00', 1, NULL, NULL, '2027-01-02 13:35:20.877+00', false),
	(2, 2, 0, 0, '2027-01-02 13:35:20.875+00', '2027-01-02 13:35:20.895+00', 1, NULL, '{"gpu": 1}', NULL, NULL),
	(2, 2, 1, 0, '2027-01-02 13:35:20.895+00', '2027-01-02 13:35:22.875+00', 1, NULL, NULL, NULL, NULL),
	(1, 2, 0, 0, '2027-01-02 13:35:20.872+00', '2027-01-02 13:35:24.408+00', 1, NULL, NULL, NULL, NULL),
	(5, 1, 0, 0, '2080-03-25 00:00:00+00', '2080-03-25 02:00:00+00', 2, NULL, NULL, NULL, NULL),
	(5, 2, 0, 0, '2080-03-25 00:00:00+00', '2080-03-25 02:00:00+00', 3, NULL, NULL, NULL, NULL),
	(5, 3, 0, 0, '2080-03-25 00:00:00+00', '2080-03-25 02:30:00+00', 3, NULL, NULL, NULL, NULL),
	(6, 1, 0, 0, '2080-03-25 03:00:00+00', '2080-03-25 04:00:00+00', 1, NULL, NULL, NULL, NULL),
	(7, 1, 0, 0, '2080-03-26 00:00:00+00', '2080-03-26 01:00:00+00', 2, NULL, NULL, NULL, NULL),
	(7, 1, 1, 0, '2080-03-26 01:00:00+00', '2080-03-26 02:00:00+00', 2, NULL, NULL, NULL, NULL),
	(7, 1, 2, 1, '2080-03-26 02:00:00+00', '2080-03-26 04:00:00+00', 1, NULL, NULL, NULL, NULL),
	(8, 1, 0, 0, '2080-03-27 07:00:00+00', '2080-03-27 08:00:00+00', 4, NULL, NULL, NULL, NULL),
	(9, 1, 0, 0, '2080-03-28 00:00:00+00', '2080-03-28 01:00:00+00', 2, NULL, NULL, NULL, NULL),
	(9, 1, 1, 0, '2080-03-28 01:00:00+00', '2080-03-28 02:00:00+00', 2, NULL, NULL, NULL, NULL),
	(9, 1, 2, 1, '2080-03-28 02:00:00+00', '2080-03-28 04:00:00+00', 1, NULL, NULL, NULL, NULL),
	(10, 1, 0, 0, '2080-03-29 05:00:00+00', '2080-03-29 06:00:00+00', 4, NULL, NULL, NULL, NULL),
	(10, 1, 1, 1, '2080-03-29 06:00:00+00', '2080-03-29 08:00:00+00', 1, NULL, NULL, NULL, NULL),
	(11, 1, 0, 0, '2080-03-30 00:00:00+00', '2080-03-30 01:00:00+00', 8, NULL, NULL, NULL, NULL),
	(11, 2, 0, 0, '2080-03-30 01:00:00+00', '2080-03-30 02:00:00+00', 8, NULL, NULL, NULL, NULL),
	(12, 1, 0, 0, '2080-03-30 00:00:00+00', '2080-03-30 01:00:00+00', 4, NULL, NULL, NULL, NULL),
	(13, 1, 0, 0, '2080-03-31 00:00:00+00', '2080-03-31 02:00:00+00', 8, NULL, NULL, NULL, NULL),
	(15, 1, 0, 0, '2080-04-01 00:00:00+00', '2080-04-01 02:00:00+00', 8, NULL, NULL, NULL, NULL),
	(16, 2, 0, 0, '2080-04-01 00:00:00+00', '2080-04-01 02:00:00+00', 4, NULL, NULL, NULL, NULL),
	(17, 1, 0, 0, '2080-04-02 00:00:00+00', '2080-04-02 02:00:00+00', 8, NULL, NULL, NULL, NULL),
	(17, 2, 0, 0, '2080-04-02 00:00:00+00', '2080-04-02 02:00:00+00', 8, NULL, NULL, NULL, NULL),
	(18, 1, 0, 0, '2080-03-25 12:00:00+00', '2080-03-25 13:00:00+00', 1, NULL, NULL, NULL, NULL),
	(19, 1, 0, 0, '2080-03-25 14:00:00+00', '2080-03-25 15:00:00+00', 2, NULL, NULL, NULL, NULL),
	(20, 1, 0, 0, '2080-03-25 01:00:00+00', '2080-03-25 03:00:00+00', 4, 'n1', NULL, NULL, NULL),
	(20, 2, 0, 0, '2080-03-25 01:00:00+00', '2080-03-25 03:00:00+00', 4, 'n1', NULL, NULL, NULL),
	(20, 3, 0, 0, '2080-03-25 01:00:00+00', '2080-03-25 03:00:00+00', 4, 'n1', NULL, NULL, NULL),
	(20, 3, 1, 0, '2080-04-06 01:00:00+00', '2080-04-06 03:00:00+00', 4, 'n1', NULL, '2080-03-30 01:00:00+00', false),
	(21, 1, 0, 0, '2080-03-25 08:00:00+00', '2080-03-25 10:00:00+00', 4, 'n1', NULL, NULL, NULL),
	(21, 2, 0, 0, '2080-03-25 08:00:00+00', '2080-03-25 10:00:00+00', 4, 'n1', NULL, NULL, NULL),
	(21, 3, 0, 0, '2080-03-25 08:00:00+00', '2080-03-25 10:00:00+00', 4, 'n1', NULL, NULL, NULL),
	(21, 3, 1, 0, '2080-04-06 08:00:00+00', '2080-04-06 10:00:00+00', 4, 'n1', NULL, '2080-04-07 07:00:00+00', false),
	(20, 4, 0, 0, '2080-03-25 01:00:00+00', '2080-03-25 02:30:00+00', 4, 'n1', NULL, NULL, NULL),
	(20, 4, 1, 0, '2080-04-06 01:00:00+00', '2080-04-06 02:30:00+00', 4, 'n1', NULL, '2080-03-30 01:00:00+00', false),
	(22, 1, 0, 0, '2080-06-28 15:00:00+00', '2080-06-28 16:00:00+00', 1, 'n1', NULL, NULL, NULL),
	(23, 1, 0, 0, '2080-03-25 17:00:00+00', '2080-03-25 18:00:00+00', 1, 'n1', NULL, NULL, NULL),
	(23, 2, 0, 0, '2080-03-25 17:00:00+00', '2080-03-25 18:00:00+00', 1, 'n1', NULL, NULL, NULL),
	(25, 1, 0, 0, '2080-03-25 20:00:00+00', '2080-03-25 21:00:00+00', 4, 'n1', NULL, NULL, NULL),
	(25, 1, 1, 0, '2080-03-25 20:00:00+00', '2080-03-25 21:00:00+00', 2, 'n2', NULL, NULL, NULL),
	(20, 5, 0, 0, '2080-03-25 01:00:00+00', '2080-03-25 02:30:00+00', 4, 'n1', NULL, NULL, NULL),
	(20, 5, 1, 0, '2080-03-26 01:00:00+00', '2080-03-26 02:30:00+00', 4, 'n2', NULL, '2080-03-26 01:00:00+00', false),
	(20, 5, 2, 0, '2080-03-27 01:00:00+00', '2080-03-27 02:30:00+00', 4, 'n1', NULL, '2080-03-27 01:00:00+00', true),
	(20, 5, 3, 0, '2080-04-06 01:00:00+00', '2080-04-06 02:30:00+00', 4, 'n1', NULL, '2080-03-30 01:00:00+00', false),
	(21, 4, 0, 0, '2080-03-25 08:00:00+00', '2080-03-25 10:00:00+00', 4, 'n1', NULL, NULL, NULL),
	(21, 4, 1, 0, '2080-03-27 08:00:00+00', '2080-03-27 10:00:00+00', 4, 'n1', NULL, '2080-03-27 08:00:00+00', true),
	(21, 4, 2, 0, '2080-04-06 08:00:00+00', '2080-04-06 10:00:00+00', 4, 'n1', NULL, '2080-04-07 07:00:00+00', false),
	(26, 1, 0, 0, '2080-03-29 08:00:00+00', '2080-03-29 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(26, 2, 0, 0, '2080-03-29 08:00:00+00', '2080-03-29 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(27, 1, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(27, 2, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(28, 1, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(28, 2, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(29, 1, 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(29, 2, 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(30, 1, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(30, 2, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(31, 1, 0, 0, '2080-04-05 07:00:00+00', '2080-04-05 08:00:00+00', 1, NULL, NULL, NULL, NULL),
	(31, 2, 0, 0, '2080-04-05 07:00:00+00', '2080-04-05 08:00:00+00', 1, NULL, NULL, NULL, NULL),
	(32, 1, 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(32, 2, 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(33, 1, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(33, 2, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(34, 1, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(34, 2, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(35, 1, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(35, 2, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(36, 1, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(36, 2, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(37, 1, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(37, 2, 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, NULL, NULL),
	(38, 1, 0, 0, '2080-05-13 07:00:00+00', '2080-05-13 08:00:00+00', 1, NULL, NULL, NULL, NULL),
	(38, 2, 0, 0, '2080-05-13 07:00:00+00', '2080-05-13 08:00:00+00', 1, NULL, NULL, NULL, NULL),
	(40, 1, 0, 0, '2080-03-25 00:00:00+00', '2080-03-25 01:00:00+00', 1, 'k1', NULL, NULL, NULL),
	(41, 1, 0, 0, '2080-03-25 00:00:00+00', '2080-03-25 01:00:00+00', 2, NULL, NULL, NULL, NULL),
	(42, 1, 0, 0, '2027-01-02 13:35:26.433+00', '2081-10-05 13:35:26.433+00', 1, 'w1', NULL, NULL, NULL),
	(43, 1, 0, 0, '2080-03-25 00:00:00+00', '2080-03-25 01:00:00+00', 1, 'w1', NULL, NULL, NULL);

INSERT INTO public.applications VALUES
	(1, 'ada', '{"job": {"env": {"A": "b"}, "gang": 1, "name": "main", "strict": false, "command": ["train"], "priority": 0, "resources": {"gpu": 1}, "containers": 1}, "name": "prints", "tags": [], "queue": "root.research", "driver": null, "retries": 0, "priority": 0, "constraints": {}, "reservation": null, "outside_driver": false}', '{"mapped": "ada"}', '\x520ba552069f164fa0ce42a64bcdd4d7d4dde5f19bedaa25db547334998dd487', 'root.research', NULL, 0, 'succeeded', 1, 0, NULL, '2027-01-02 13:35:25.331+00', '2027-01-02 13:35:25.331+00', '2027-01-02 13:35:25.347+00', '{"asks": [{"ask": null, "granted": 1}], "broken": [], "failures": 0, "requeued": [], "sequence": null, "is_charged": false, "told_until": null}'),
	(2, 'bob', '{"job": {"env": {"A": "b"}, "gang": 1, "name": "main", "strict": false, "command": ["train"], "priority": 0, "resources": {"gpu": 1}, "containers": 1}, "name": "fails", "tags": [], "queue": null, "driver": null, "retries": 1, "priority": 0, "constraints": {}, "reservation": null, "outside_driver": false}', '{"mapped": "bob"}', '\x5558af514713bc344b2009b7a49f4edfd31ec102f384ddd3a8de03df7fb16d25', 'root.default.default', NULL, 0, 'failed', 2, 3, 'container 3 on w1 exited with code 3', '2027-01-02 13:35:25.355+00', '2027-01-02 13:35:25.355+00', '2027-01-02 13:35:25.384+00', '{"asks": [{"ask": null, "granted": 1}], "broken": [], "failures": 2, "requeued": [0], "sequence": null, "is_charged": false, "told_until": null}'),
	(3, 'ada', '{"job": null, "name": "driven", "tags": [], "queue": null, "driver": null, "retries": 0, "priority": 0, "constraints": {}, "reservation": null, "outside_driver": true}', '{"mapped": "ada"}', '\xd2c0cf05b62c3af3cbca490bbda55bdd0c699f3c637b45876f714fbb68379ade', 'root.default.default', NULL, 0, 'succeeded', 1, NULL, NULL, '2027-01-02 13:35:25.391+00', NULL, '2027-01-02 13:35:25.406+00', '{"asks": [], "broken": [], "failures": 0, "requeued": [], "sequence": 0, "is_charged": false, "told_until": "2027-01-02T13:35:25.391Z"}'),
	(4, 'bob', '{"job": {"env": {"A": "b"}, "gang": 2, "name": "main", "strict": false, "command": ["train"], "priority": 0, "resources": {"gpu": 1}, "containers": 2}, "name": "borrows", "tags": [], "queue": null, "driver": null, "retries": 0, "priority": 0, "constraints": {}, "reservation": null, "outside_driver": false}', '{"mapped": "bob"}', '\x7d912d616fdf2a13d364e6ba7741bcc2ed6259f31a99befb261dfc6dd6c565aa', 'root.default.default', NULL, 0, 'killed', 2, NULL, 'killed by bob', '2027-01-02 13:35:25.413+00', '2027-01-02 13:35:25.413+00', '2027-01-02 13:35:26.469+00', '{"asks": [{"ask": null, "granted": 2}], "broken": [], "failures": 0, "requeued": [0], "sequence": null, "is_charged": false, "told_until": null}'),
	(5, 'ada', '{"job": {"env": {"A": "b"}, "gang": 1, "name": "main", "strict": false, "command": ["train"], "priority": 0, "resources": {"gpu": 1}, "containers": 1}, "name": "runs on", "tags": [], "queue": null, "driver": null, "retries": 0, "priority": 0, "constraints": {}, "reservation": "42", "outside_driver": false}', '{"mapped": "ada"}', '\x3f3956cbc3f6d6392a3951fd59c61091759382b8c789d668f7a31bb09d7afe27', 'root.cluster.42', 42, 0, 'running', 1, NULL, NULL, '2027-01-02 13:35:25.443+00', '2027-01-02 13:35:26.462+00', NULL, '{"asks": [{"ask": null, "granted": 1}], "broken": [], "failures": 0, "requeued": [], "sequence": null, "is_charged": false, "told_until": null}'),
	(6, 'bob', '{"job": {"env": {"A": "b"}, "gang": 1, "name": "main", "strict": false, "command": ["train"], "priority": 0, "resources": {"gpu": 1}, "containers": 1}, "name": "waits", "tags": [], "queue": null, "driver": null, "retries": 0, "priority": 0, "constraints": {}, "reservation": "43", "outside_driver": false}', '{"mapped": "bob"}', '\xe5e5507ebb1744aaaa3e87678906afc6f4591d0e9e966b61f3faa4d96ab266b5', 'root.cluster.43', 43, 0, 'waiting', 1, NULL, NULL, '2027-01-02 13:35:26.484+00', NULL, NULL, '{"asks": [{"ask": null, "granted": 0}], "broken": [], "failures": 0, "requeued": [], "sequence": null, "is_charged": false, "told_until": null}');

INSERT INTO public.attempts VALUES
	(2, 1, '2027-01-02 13:35:25.371+00', 'container 2 on w1 exited with code 3'),
	(2, 2, '2027-01-02 13:35:25.384+00', 'container 3 on w1 exited with code 3'),
	(4, 1, '2027-01-02 13:35:25.436+00', 'container 5 on w1 was preempted');

INSERT INTO public.capacity_changes VALUES
	('total', 2, 1, '2080-04-02 00:00:00+00', '2080-04-02 04:00:00+00', NULL, NULL, '{"gpu": 4}', 'cooling'),
	('total', 2, 2, '2080-04-02 08:00:00+00', '2080-04-02 09:00:00+00', NULL, NULL, NULL, NULL),
	('total', 2, 3, '2080-04-04 00:00:00+00', NULL, NULL, '{"gpu": 2}', NULL, NULL),
	('nodes', 2, 1, '2080-03-26 00:00:00+00', '2080-03-28 00:00:00+00', 'n1', NULL, NULL, 'firmware'),
	('nodes', 2, 2, '2080-03-27 00:00:00+00', '2080-03-28 00:00:00+00', 'n2', NULL, NULL, NULL);

INSERT INTO public.containers VALUES
	(1, 1, 1, 0, 'main', '{"gpu": 1}', NULL, 'w1', NULL, 'ended', 'exited', 0, '2027-01-02 13:35:25.331+00', '2027-01-02 13:35:25.341+00', NULL, '2027-01-02 13:35:25.347+00', 'cluster'),
	(2, 2, 1, 0, 'main', '{"gpu": 1}', NULL, 'w1', NULL, 'ended', 'exited', 3, '2027-01-02 13:35:25.355+00', '2027-01-02 13:35:25.367+00', NULL, '2027-01-02 13:35:25.371+00', 'cluster'),
	(3, 2, 2, 0, 'main', '{"gpu": 1}', NULL, 'w1', NULL, 'ended', 'exited', 3, '2027-01-02 13:35:25.371+00', '2027-01-02 13:35:25.381+00', NULL, '2027-01-02 13:35:25.384+00', 'cluster'),
	(4, 4, 1, 0, 'main', '{"gpu": 1}', NULL, 'w1', NULL, 'ended', 'aborted', 137, '2027-01-02 13:35:25.413+00', '2027-01-02 13:35:25.428+00', NULL, '2027-01-02 13:35:26.462+00', 'cluster'),
	(5, 4, 1, 1, 'main', '{"gpu": 1}', NULL, 'w1', NULL, 'ended', 'preempted', 137, '2027-01-02 13:35:25.413+00', '2027-01-02 13:35:25.428+00', NULL, '2027-01-02 13:35:26.462+00', 'cluster'),
	(6, 5, 1, 0, 'main', '{"gpu": 1}', NULL, 'w1', 42, 'running', NULL, NULL, '2027-01-02 13:35:26.462+00', '2027-01-02 13:35:26.478+00', NULL, NULL, 'cluster');

INSERT INTO public.deliveries VALUES
	(42, '2027-01-02 13:35:26.433+00', '{"gpu": 1}', '{}'),
	(42, '2027-01-02 13:35:26.462+00', '{"gpu": 1}', '{"gpu": 1}');

INSERT INTO public.epoch VALUES
	(true, 1798896921);

INSERT INTO public.events VALUES
	(1, '2027-01-02 13:35:19.528+00', 'token.created', 'earmark', NULL, NULL, '1'),
	(2, '2027-01-02 13:35:19.528+00', 'plan.set', 'earmark', 'default', NULL, NULL),
	(3, '2027-01-02 13:35:19.614+00', 'node.joined', 'earmark', NULL, NULL, 'lost'),
	(4, '2027-01-02 13:35:19.62+00', 'plan.set', 'earmark', 'default', NULL, NULL),
	(5, '2027-01-02 13:35:20.614+00', 'node.lost', 'earmark', NULL, NULL, 'lost'),
	(6, '2027-01-02 13:35:20.618+00', 'plan.set', 'earmark', 'default', NULL, NULL),
	(7, '2027-01-02 13:35:20.82+00', 'token.created', 'admin', NULL, NULL, '2'),
	(8, '2027-01-02 13:35:20.827+00', 'token.created', 'admin', NULL, NULL, '3'),
	(9, '2027-01-02 13:35:20.829+00', 'token.created', 'admin', NULL, NULL, '4'),
	(10, '2027-01-02 13:35:20.832+00', 'token.revoked', 'admin', NULL, NULL, '4'),
	(11, '2027-01-02 13:35:20.834+00', 'group.set', 'admin', NULL, NULL, 'lab'),
	(12, '2027-01-02 13:35:20.838+00', 'group.set', 'admin', NULL, NULL, 'lab'),
	(13, '2027-01-02 13:35:20.84+00', 'group.set', 'admin', NULL, NULL, 'gone'),
	(14, '2027-01-02 13:35:20.842+00', 'group.removed', 'admin', NULL, NULL, 'gone'),
	(15, '2027-01-02 13:35:20.845+00', 'account.set', 'admin', NULL, NULL, 'ada'),
	(16, '2027-01-02 13:35:20.849+00', 'account.set', 'admin', NULL, NULL, 'bob'),
	(17, '2027-01-02 13:35:20.851+00', 'account.set', 'admin', NULL, NULL, 'cy'),
	(18, '2027-01-02 13:35:20.854+00', 'account.removed', 'admin', NULL, NULL, 'cy'),
	(19, '2027-01-02 13:35:20.859+00', 'token.created', 'ada', NULL, NULL, '5'),
	(20, '2027-01-02 13:35:20.861+00', 'token.created', 'admin', NULL, NULL, '6'),
	(21, '2027-01-02 13:35:20.863+00', 'token.created', 'admin', NULL, NULL, '7'),
	(22, '2027-01-02 13:35:20.868+00', 'plan.set', 'admin', 'past', NULL, NULL),
	(23, '2027-01-02 13:35:20.872+00', 'reservation.booked', 'ada', 'past', 1, NULL),
	(24, '2027-01-02 13:35:20.875+00', 'reservation.booked', 'ada', 'past', 2, NULL),
	(25, '2027-01-02 13:35:20.877+00', 'reservation.booked', 'admin', 'past', 3, NULL),
	(26, '2027-01-02 13:35:20.877+00', 'reservation.ends_soon', 'earmark', 'past', 3, '2027-01-02T13:35:22.377Z'),
	(27, '2027-01-02 13:35:20.877+00', 'reservation.starts_soon', 'earmark', 'past', 3, '2027-01-02T13:35:22.877Z'),
	(28, '2027-01-02 13:35:20.877+00', 'reservation.ends_soon', 'earmark', 'past', 3, '2027-01-02T13:35:24.377Z'),
	(29, '2027-01-02 13:35:20.88+00', 'reservation.booked', 'ada', 'past', 4, NULL),
	(30, '2027-01-02 13:35:20.883+00', 'reservation.released', 'admin', 'past', 3, NULL),
	(31, '2027-01-02 13:35:20.884+00', 'reservation.starts_soon', 'earmark', 'past', 3, '2027-01-02T13:35:22.877Z'),
	(32, '2027-01-02 13:35:20.884+00', 'reservation.ends_soon', 'earmark', 'past', 3, '2027-01-02T13:35:24.377Z'),
	(33, '2027-01-02 13:35:20.895+00', 'reservation.updated', 'ada', 'past', 2, NULL),
	(34, '2027-01-02 13:35:20.896+00', 'reservation.ends_soon', 'earmark', 'past', 2, '2027-01-02T13:35:22.875Z'),
	(35, '2027-01-02 13:35:21.895+00', 'reservation.expired', 'earmark', 'past', 4, NULL),
	(36, '2027-01-02 13:35:24.408+00', 'reservation.released', 'ada', 'past', 1, NULL),
	(37, '2027-01-02 13:35:24.415+00', 'plan.set', 'admin', 'total', NULL, NULL),
	(38, '2027-01-02 13:35:24.421+00', 'reservation.booked', 'ada', 'total', 5, NULL),
	(39, '2027-01-02 13:35:24.425+00', 'reservation.updated', 'ada', 'total', 5, NULL),
	(40, '2027-01-02 13:35:24.429+00', 'reservation.updated', 'ada', 'total', 5, NULL),
	(41, '2027-01-02 13:35:24.434+00', 'reservation.booked', 'bob', 'total', 6, NULL),
	(42, '2027-01-02 13:35:24.438+00', 'reservation.cancelled', 'bob', 'total', 6, NULL),
	(43, '2027-01-02 13:35:24.442+00', 'reservation.booked', 'ada', 'total', 7, NULL),
	(44, '2027-01-02 13:35:24.446+00', 'reservation.booked', 'ada', 'total', 8, NULL),
	(45, '2027-01-02 13:35:24.45+00', 'reservation.booked', 'ada', 'total', 9, NULL),
	(46, '2027-01-02 13:35:24.454+00', 'reservation.booked', 'ada', 'total', 10, NULL),
	(47, '2027-01-02 13:35:24.457+00', 'reservation.booked', 'ada', 'total', 11, NULL),
	(48, '2027-01-02 13:35:24.46+00', 'reservation.moved', 'earmark', 'total', 11, NULL),
	(49, '2027-01-02 13:35:24.46+00', 'reservation.booked', 'bob', 'total', 12, NULL),
	(50, '2027-01-02 13:35:24.465+00', 'reservation.booked', 'ada', 'total', 13, NULL),
	(51, '2027-01-02 13:35:24.469+00', 'reservation.booked', 'bob', 'total', 14, NULL),
	(52, '2027-01-02 13:35:24.473+00', 'reservation.booked', 'ada', 'total', 15, NULL),
	(53, '2027-01-02 13:35:24.476+00', 'reservation.booked', 'bob', 'total', 16, NULL),
	(54, '2027-01-02 13:35:24.48+00', 'reservation.cancelled', 'ada', 'total', 15, NULL),
	(55, '2027-01-02 13:35:24.48+00', 'reservation.admitted', 'earmark', 'total', 16, NULL),
	(56, '2027-01-02 13:35:24.485+00', 'request.refused', 'bob', 'total', NULL, 'bob'),
	(57, '2027-01-02 13:35:24.489+00', 'request.refused', 'bob', 'total', NULL, 'bob'),
	(58, '2027-01-02 13:35:24.494+00', 'request.refused', 'bob', 'total', NULL, 'bob'),
	(59, '2027-01-02 13:35:24.498+00', 'request.refused', 'ada', 'total', 5, 'ada'),
	(60, '2027-01-02 13:35:24.502+00', 'reservation.booked', 'ada', 'total', 17, NULL),
	(61, '2027-01-02 13:35:24.507+00', 'plan.set', 'admin', 'total', NULL, NULL),
	(62, '2027-01-02 13:35:24.507+00', 'reservation.at_risk', 'admin', 'total', 17, NULL),
	(63, '2027-01-02 13:35:24.514+00', 'reservation.booked', 'ada', 'total', 18, NULL),
	(64, '2027-01-02 13:35:24.518+00', 'reservation.booked', 'ada', 'total', 19, NULL),
	(65, '2027-01-02 13:35:24.522+00', 'plan.set', 'admin', 'nodes', NULL, NULL),
	(66, '2027-01-02 13:35:24.528+00', 'reservation.booked', 'ada', 'nodes', 20, NULL),
	(67, '2027-01-02 13:35:24.536+00', 'reservation.updated', 'ada', 'nodes', 20, NULL),
	(68, '2027-01-02 13:35:24.542+00', 'reservation.updated', 'ada', 'nodes', 20, NULL),
	(69, '2027-01-02 13:35:24.546+00', 'reservation.booked', 'ada', 'nodes', 21, NULL),
	(70, '2027-01-02 13:35:24.744+00', 'reservation.updated', 'ada', 'nodes', 21, NULL),
	(71, '2027-01-02 13:35:24.751+00', 'reservation.updated', 'ada', 'nodes', 21, NULL),
	(72, '2027-01-02 13:35:24.758+00', 'reservation.updated', 'ada', 'nodes', 20, NULL),
	(73, '2027-01-02 13:35:24.764+00', 'reservation.booked', 'bob', 'nodes', 22, NULL),
	(74, '2027-01-02 13:35:24.775+00', 'reservation.booked', 'bob', 'nodes', 23, NULL),
	(75, '2027-01-02 13:35:24.78+00', 'reservation.cancelled', 'admin', 'nodes', 23, NULL),
	(76, '2027-01-02 13:35:24.784+00', 'reservation.booked', 'bob', 'nodes', 24, NULL),
	(77, '2027-01-02 13:35:24.79+00', 'reservation.booked', 'bob', 'nodes', 25, NULL),
	(78, '2027-01-02 13:35:24.795+00', 'plan.set', 'admin', 'nodes', NULL, NULL),
	(79, '2027-01-02 13:35:24.795+00', 'reservation.at_risk', 'admin', 'nodes', 20, NULL),
	(80, '2027-01-02 13:35:24.795+00', 'reservation.at_risk', 'admin', 'nodes', 21, NULL),
	(81, '2027-01-02 13:35:24.805+00', 'plan.set', 'admin', 'rules', NULL, NULL),
	(82, '2027-01-02 13:35:24.811+00', 'reservation.booked', 'ada', 'rules', 26, NULL),
	(83, '2027-01-02 13:35:24.819+00', 'reservation.updated', 'ada', 'rules', 26, NULL),
	(84, '2027-01-02 13:35:24.825+00', 'reservation.booked', 'ada', 'rules', 27, NULL),
	(85, '2027-01-02 13:35:24.834+00', 'reservation.updated', 'ada', 'rules', 27, NULL),
	(86, '2027-01-02 13:35:24.84+00', 'reservation.booked', 'ada', 'rules', 28, NULL),
	(87, '2027-01-02 13:35:24.848+00', 'reservation.updated', 'ada', 'rules', 28, NULL),
	(88, '2027-01-02 13:35:24.853+00', 'reservation.booked', 'ada', 'rules', 29, NULL),
	(89, '2027-01-02 13:35:24.863+00', 'reservation.updated', 'ada', 'rules', 29, NULL),
	(90, '2027-01-02 13:35:24.868+00', 'reservation.booked', 'ada', 'rules', 30, NULL),
	(91, '2027-01-02 13:35:24.877+00', 'reservation.updated', 'ada', 'rules', 30, NULL),
	(92, '2027-01-02 13:35:24.881+00', 'reservation.booked', 'ada', 'rules', 31, NULL),
	(93, '2027-01-02 13:35:24.888+00', 'reservation.updated', 'ada', 'rules', 31, NULL),
	(94, '2027-01-02 13:35:24.894+00', 'reservation.booked', 'ada', 'rules', 32, NULL),
	(95, '2027-01-02 13:35:24.901+00', 'reservation.updated', 'ada', 'rules', 32, NULL),
	(96, '2027-01-02 13:35:24.908+00', 'reservation.booked', 'ada', 'rules', 33, NULL),
	(97, '2027-01-02 13:35:24.916+00', 'reservation.updated', 'ada', 'rules', 33, NULL),
	(98, '2027-01-02 13:35:24.922+00', 'reservation.booked', 'ada', 'rules', 34, NULL),
	(99, '2027-01-02 13:35:24.93+00', 'reservation.updated', 'ada', 'rules', 34, NULL),
	(100, '2027-01-02 13:35:24.935+00', 'reservation.booked', 'ada', 'rules', 35, NULL),
	(101, '2027-01-02 13:35:24.943+00', 'reservation.updated', 'ada', 'rules', 35, NULL),
	(102, '2027-01-02 13:35:24.947+00', 'reservation.booked', 'ada', 'rules', 36, NULL),
	(103, '2027-01-02 13:35:24.957+00', 'reservation.updated', 'ada', 'rules', 36, NULL),
	(104, '2027-01-02 13:35:24.962+00', 'reservation.booked', 'ada', 'rules', 37, NULL),
	(105, '2027-01-02 13:35:24.971+00', 'reservation.updated', 'ada', 'rules', 37, NULL),
	(106, '2027-01-02 13:35:24.976+00', 'reservation.booked', 'ada', 'rules', 38, NULL),
	(107, '2027-01-02 13:35:24.995+00', 'reservation.updated', 'ada', 'rules', 38, NULL),
	(108, '2027-01-02 13:35:25.001+00', 'reservation.booked', 'ada', 'rules', 39, NULL),
	(109, '2027-01-02 13:35:25.006+00', 'plan.set', 'admin', 'pods', NULL, NULL),
	(110, '2027-01-02 13:35:25.102+00', 'plan.set', 'earmark', 'pods', NULL, NULL),
	(111, '2027-01-02 13:35:25.178+00', 'reservation.booked', 'ada', 'pods', 40, NULL),
	(112, '2027-01-02 13:35:25.183+00', 'reservation.cancelled', 'admin', 'pods', 40, NULL),
	(113, '2027-01-02 13:35:25.183+00', 'plan.removed', 'admin', 'pods', NULL, NULL),
	(114, '2027-01-02 13:35:25.23+00', 'queue.set', 'admin', NULL, NULL, 'root.research'),
	(115, '2027-01-02 13:35:25.237+00', 'queue.set', 'admin', NULL, NULL, 'root.research'),
	(116, '2027-01-02 13:35:25.241+00', 'queue.set', 'admin', NULL, NULL, 'root.closed'),
	(117, '2027-01-02 13:35:25.246+00', 'queue.set', 'admin', NULL, NULL, 'root.gone'),
	(118, '2027-01-02 13:35:25.252+00', 'queue.removed', 'admin', NULL, NULL, 'root.gone'),
	(119, '2027-01-02 13:35:25.257+00', 'plan.set', 'admin', 'cluster', NULL, NULL),
	(120, '2027-01-02 13:35:25.261+00', 'plan.set', 'admin', 'shared', NULL, NULL),
	(121, '2027-01-02 13:35:25.265+00', 'plan.set', 'admin', 'watchful', NULL, NULL),
	(122, '2027-01-02 13:35:25.27+00', 'node.joined', 'earmark', NULL, NULL, 'w1'),
	(123, '2027-01-02 13:35:25.272+00', 'plan.set', 'earmark', 'cluster', NULL, NULL),
	(124, '2027-01-02 13:35:25.277+00', 'node.joined', 'earmark', NULL, NULL, 'spare'),
	(125, '2027-01-02 13:35:25.28+00', 'plan.set', 'earmark', 'default', NULL, NULL),
	(126, '2027-01-02 13:35:25.286+00', 'node.joined', 'earmark', NULL, NULL, 'drained'),
	(127, '2027-01-02 13:35:25.288+00', 'plan.set', 'earmark', 'default', NULL, NULL),
	(128, '2027-01-02 13:35:25.293+00', 'node.joined', 'earmark', NULL, NULL, 'removed'),
	(129, '2027-01-02 13:35:25.296+00', 'plan.set', 'earmark', 'default', NULL, NULL),
	(130, '2027-01-02 13:35:25.3+00', 'node.drained', 'admin', NULL, NULL, 'drained'),
	(131, '2027-01-02 13:35:25.306+00', 'plan.set', 'earmark', 'default', NULL, NULL),
	(132, '2027-01-02 13:35:25.316+00', 'node.lost', 'admin', NULL, NULL, 'removed'),
	(133, '2027-01-02 13:35:25.316+00', 'node.removed', 'admin', NULL, NULL, 'removed'),
	(134, '2027-01-02 13:35:25.319+00', 'plan.set', 'earmark', 'default', NULL, NULL),
	(135, '2027-01-02 13:35:25.327+00', 'reservation.booked', 'ada', 'shared', 41, NULL),
	(136, '2027-01-02 13:35:25.331+00', 'application.submitted', 'ada', NULL, NULL, '1'),
	(137, '2027-01-02 13:35:25.331+00', 'application.started', 'earmark', NULL, NULL, '1'),
	(138, '2027-01-02 13:35:25.347+00', 'application.succeeded', 'earmark', NULL, NULL, '1'),
	(139, '2027-01-02 13:35:25.355+00', 'application.submitted', 'bob', NULL, NULL, '2'),
	(140, '2027-01-02 13:35:25.355+00', 'application.started', 'earmark', NULL, NULL, '2'),
	(141, '2027-01-02 13:35:25.371+00', 'application.retried', 'earmark', NULL, NULL, '2'),
	(142, '2027-01-02 13:35:25.385+00', 'application.failed', 'earmark', NULL, NULL, '2'),
	(143, '2027-01-02 13:35:25.392+00', 'application.submitted', 'ada', NULL, NULL, '3'),
	(144, '2027-01-02 13:35:25.406+00', 'application.succeeded', 'earmark', NULL, NULL, '3'),
	(145, '2027-01-02 13:35:25.413+00', 'application.submitted', 'bob', NULL, NULL, '4'),
	(146, '2027-01-02 13:35:25.413+00', 'application.started', 'earmark', NULL, NULL, '4'),
	(147, '2027-01-02 13:35:25.433+00', 'reservation.booked', 'ada', 'cluster', 42, NULL),
	(148, '2027-01-02 13:35:25.433+00', 'reservation.starts_soon', 'earmark', 'cluster', 42, '2027-01-02T13:35:26.433Z'),
	(149, '2027-01-02 13:35:25.436+00', 'application.retried', 'earmark', NULL, NULL, '4'),
	(150, '2027-01-02 13:35:25.443+00', 'application.submitted', 'ada', NULL, 42, '5'),
	(151, '2027-01-02 13:35:26.462+00', 'application.started', 'earmark', NULL, 42, '5'),
	(152, '2027-01-02 13:35:26.469+00', 'application.killed', 'bob', NULL, NULL, '4'),
	(153, '2027-01-02 13:35:26.48+00', 'reservation.booked', 'bob', 'cluster', 43, NULL),
	(154, '2027-01-02 13:35:26.484+00', 'application.submitted', 'bob', NULL, 43, '6'),
	(155, '2027-01-02 13:35:26.49+00', 'node.joined', 'earmark', NULL, NULL, 'out'),
	(156, '2027-01-02 13:35:26.493+00', 'plan.set', 'earmark', 'default', NULL, NULL),
	(157, '2027-01-02 13:35:26.499+00', 'node.drained', 'admin', NULL, NULL, 'out'),
	(158, '2027-01-02 13:35:26.501+00', 'plan.set', 'earmark', 'default', NULL, NULL),
	(159, '2027-01-02 13:35:26.509+00', 'webhook.added', 'admin', NULL, NULL, '1'),
	(160, '2027-01-02 13:35:26.513+00', 'group.set', 'admin', NULL, NULL, 'late'),
	(161, '2027-01-02 13:35:26.628+00', 'webhook.added', 'admin', NULL, NULL, '2');

INSERT INTO public.expansions VALUES
	(3, 1, '2027-01-02 13:35:24.377+00'),
	(3, 2, '2027-01-02 13:35:24.377+00'),
	(20, 1, '2080-03-30 03:00:00+00'),
	(20, 2, '2080-03-30 03:00:00+00'),
	(20, 3, '2080-04-06 03:00:00+00'),
	(21, 1, '2080-04-08 09:00:00+00'),
	(21, 2, '2080-04-08 09:00:00+00'),
	(21, 3, '2080-04-08 09:00:00+00'),
	(20, 4, '2080-04-06 02:30:00+00'),
	(38, 2, '2083-05-17 08:00:00+00'),
	(32, 2, '2080-04-03 08:00:00+00'),
	(27, 1, '2080-04-16 08:00:00+00'),
	(35, 2, '2080-03-28 09:00:00+00'),
	(37, 2, '2080-04-15 08:00:00+00'),
	(26, 1, '2080-04-19 08:00:00+00'),
	(22, 1, '2126-12-10 00:00:00+00'),
	(27, 2, '2080-04-16 08:00:00+00'),
	(35, 1, '2080-03-28 09:00:00+00'),
	(37, 1, '2080-04-15 08:00:00+00'),
	(26, 2, '2080-04-19 08:00:00+00'),
	(38, 1, '2083-05-17 08:00:00+00'),
	(30, 2, '2080-03-29 09:00:00+00'),
	(28, 2, '2080-03-29 09:00:00+00'),
	(32, 1, '2080-04-03 08:00:00+00'),
	(20, 5, '2080-04-06 02:30:00+00'),
	(36, 1, '2080-03-27 09:00:00+00'),
	(29, 2, '2080-04-17 08:00:00+00'),
	(23, 1, '2080-03-30 18:00:00+00'),
	(34, 2, '2080-04-16 08:00:00+00'),
	(31, 2, '2080-07-05 08:00:00+00'),
	(33, 2, '2080-04-01 08:00:00+00'),
	(21, 4, '2080-04-08 09:00:00+00'),
	(33, 1, '2080-04-01 08:00:00+00'),
	(31, 1, '2080-07-05 08:00:00+00'),
	(23, 2, '2080-03-25 18:00:00+00'),
	(29, 1, '2080-04-17 08:00:00+00'),
	(36, 2, '2080-03-26 09:00:00+00'),
	(34, 1, '2080-04-16 08:00:00+00'),
	(28, 1, '2080-03-29 09:00:00+00'),
	(30, 1, '2080-03-29 09:00:00+00');

INSERT INTO public.groups OVERRIDING SYSTEM VALUE VALUES
	(1, 'lab', '{ada}', '2027-01-02 13:35:20.834+00', 'admin', '2027-01-02 13:35:20.838+00'),
	(2, 'lab', '{ada,bob}', '2027-01-02 13:35:20.838+00', 'admin', NULL),
	(3, 'gone', '{cy}', '2027-01-02 13:35:20.84+00', 'admin', '2027-01-02 13:35:20.842+00'),
	(4, 'late', '{}', '2027-01-02 13:35:26.513+00', 'admin', NULL);

INSERT INTO public.nodes VALUES
	('lost', '{"cpu": 4}', NULL, '{}', '{}', NULL, false, false, NULL, false, true, '[]', '2027-01-02 13:35:20.614+00', false),
	('w1', '{"cpu": 8, "gpu": 2}', 'r1', '{"pool": "gpu"}', '{"0": "gpu", "1": "gpu"}', 'w1', false, true, 'one', false, false, '[]', '2027-01-02 13:35:25.27+00', false),
	('spare', '{"cpu": 4}', NULL, '{}', '{}', NULL, true, false, NULL, false, false, '[]', '2027-01-02 13:35:25.277+00', false),
	('drained', '{"cpu": 4}', NULL, '{}', '{}', NULL, true, false, NULL, true, false, '[]', '2027-01-02 13:35:25.3+00', false),
	('removed', '{"cpu": 4}', NULL, '{}', '{}', NULL, true, false, NULL, false, true, '[]', '2027-01-02 13:35:25.293+00', true),
	('out', '{"cpu": 8, "gpu": 2}', NULL, '{}', '{"0": "gpu", "1": "gpu"}', NULL, false, false, 'one', false, false, '[1]', '2027-01-02 13:35:26.498+00', false);

INSERT INTO public.occurrences VALUES
	(3, 1, '2027-01-02 13:35:20.877+00', 0, 0, '2027-01-02 13:35:20.877+00', '2027-01-02 13:35:22.377+00', 1, NULL, NULL, false),
	(3, 1, '2027-01-02 13:35:22.877+00', 0, 0, '2027-01-02 13:35:22.877+00', '2027-01-02 13:35:24.377+00', 1, NULL, NULL, false),
	(3, 2, '2027-01-02 13:35:20.877+00', 0, 0, '2027-01-02 13:35:20.877+00', '2027-01-02 13:35:20.883+00', 1, NULL, NULL, false),
	(3, 2, '2027-01-02 13:35:22.877+00', 0, 0, '2027-01-02 13:35:22.877+00', '2027-01-02 13:35:24.377+00', 1, NULL, NULL, false),
	(20, 1, '2080-03-25 01:00:00+00', 0, 0, '2080-03-25 01:00:00+00', '2080-03-25 03:00:00+00', 4, 'n1', NULL, false),
	(20, 1, '2080-03-26 01:00:00+00', 0, 0, '2080-03-26 01:00:00+00', '2080-03-26 03:00:00+00', 4, 'n1', NULL, false),
	(20, 1, '2080-03-27 01:00:00+00', 0, 0, '2080-03-27 01:00:00+00', '2080-03-27 03:00:00+00', 4, 'n1', NULL, false),
	(20, 1, '2080-03-28 01:00:00+00', 0, 0, '2080-03-28 01:00:00+00', '2080-03-28 03:00:00+00', 4, 'n1', NULL, false),
	(20, 1, '2080-03-29 01:00:00+00', 0, 0, '2080-03-29 01:00:00+00', '2080-03-29 03:00:00+00', 4, 'n1', NULL, false),
	(20, 1, '2080-03-30 01:00:00+00', 0, 0, '2080-03-30 01:00:00+00', '2080-03-30 03:00:00+00', 4, 'n1', NULL, false),
	(20, 2, '2080-03-25 01:00:00+00', 0, 0, '2080-03-25 01:00:00+00', '2080-03-25 03:00:00+00', 4, 'n1', NULL, false),
	(20, 2, '2080-03-26 01:00:00+00', 0, 0, '2080-03-26 01:00:00+00', '2080-03-26 03:00:00+00', 4, 'n1', NULL, false),
	(20, 2, '2080-03-27 01:00:00+00', 0, 0, '2080-03-27 01:00:00+00', '2080-03-27 03:00:00+00', 4, 'n1', NULL, false),
	(20, 2, '2080-03-28 01:00:00+00', 0, 0, '2080-03-28 01:00:00+00', '2080-03-28 03:00:00+00', 4, 'n1', NULL, false),
	(20, 2, '2080-03-30 01:00:00+00', 0, 0, '2080-03-30 01:00:00+00', '2080-03-30 03:00:00+00', 4, 'n1', NULL, false),
	(20, 3, '2080-03-30 01:00:00+00', 0, 0, '2080-04-06 01:00:00+00', '2080-04-06 03:00:00+00', 4, 'n1', NULL, false),
	(20, 3, '2080-03-25 01:00:00+00', 0, 0, '2080-03-25 01:00:00+00', '2080-03-25 03:00:00+00', 4, 'n1', NULL, false),
	(20, 3, '2080-03-26 01:00:00+00', 0, 0, '2080-03-26 01:00:00+00', '2080-03-26 03:00:00+00', 4, 'n1', NULL, false),
	(20, 3, '2080-03-27 01:00:00+00', 0, 0, '2080-03-27 01:00:00+00', '2080-03-27 03:00:00+00', 4, 'n1', NULL, false),
	(20, 3, '2080-03-28 01:00:00+00', 0, 0, '2080-03-28 01:00:00+00', '2080-03-28 03:00:00+00', 4, 'n1', NULL, false),
	(21, 1, '2080-03-25 08:00:00+00', 0, 0, '2080-03-25 08:00:00+00', '2080-03-25 10:00:00+00', 4, 'n1', NULL, false),
	(21, 1, '2080-03-27 08:00:00+00', 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 10:00:00+00', 4, 'n1', NULL, false),
	(21, 1, '2080-03-31 07:00:00+00', 0, 0, '2080-03-31 07:00:00+00', '2080-03-31 09:00:00+00', 4, 'n1', NULL, false),
	(21, 1, '2080-04-01 07:00:00+00', 0, 0, '2080-04-01 07:00:00+00', '2080-04-01 09:00:00+00', 4, 'n1', NULL, false),
	(21, 1, '2080-04-03 07:00:00+00', 0, 0, '2080-04-03 07:00:00+00', '2080-04-03 09:00:00+00', 4, 'n1', NULL, false),
	(21, 1, '2080-04-07 07:00:00+00', 0, 0, '2080-04-07 07:00:00+00', '2080-04-07 09:00:00+00', 4, 'n1', NULL, false),
	(21, 1, '2080-04-08 07:00:00+00', 0, 0, '2080-04-08 07:00:00+00', '2080-04-08 09:00:00+00', 4, 'n1', NULL, false),
	(21, 2, '2080-03-25 08:00:00+00', 0, 0, '2080-03-25 08:00:00+00', '2080-03-25 10:00:00+00', 4, 'n1', NULL, false),
	(21, 2, '2080-03-27 08:00:00+00', 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 10:00:00+00', 4, 'n1', NULL, false),
	(21, 2, '2080-03-31 07:00:00+00', 0, 0, '2080-03-31 07:00:00+00', '2080-03-31 09:00:00+00', 4, 'n1', NULL, false),
	(21, 2, '2080-04-01 07:00:00+00', 0, 0, '2080-04-01 07:00:00+00', '2080-04-01 09:00:00+00', 4, 'n1', NULL, false),
	(21, 2, '2080-04-07 07:00:00+00', 0, 0, '2080-04-07 07:00:00+00', '2080-04-07 09:00:00+00', 4, 'n1', NULL, false),
	(21, 2, '2080-04-08 07:00:00+00', 0, 0, '2080-04-08 07:00:00+00', '2080-04-08 09:00:00+00', 4, 'n1', NULL, false),
	(21, 3, '2080-04-07 07:00:00+00', 0, 0, '2080-04-06 08:00:00+00', '2080-04-06 10:00:00+00', 4, 'n1', NULL, false),
	(21, 3, '2080-03-25 08:00:00+00', 0, 0, '2080-03-25 08:00:00+00', '2080-03-25 10:00:00+00', 4, 'n1', NULL, false),
	(21, 3, '2080-03-27 08:00:00+00', 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 10:00:00+00', 4, 'n1', NULL, false),
	(21, 3, '2080-03-31 07:00:00+00', 0, 0, '2080-03-31 07:00:00+00', '2080-03-31 09:00:00+00', 4, 'n1', NULL, false),
	(21, 3, '2080-04-01 07:00:00+00', 0, 0, '2080-04-01 07:00:00+00', '2080-04-01 09:00:00+00', 4, 'n1', NULL, false),
	(21, 3, '2080-04-08 07:00:00+00', 0, 0, '2080-04-08 07:00:00+00', '2080-04-08 09:00:00+00', 4, 'n1', NULL, false),
	(20, 4, '2080-03-30 01:00:00+00', 0, 0, '2080-04-06 01:00:00+00', '2080-04-06 02:30:00+00', 4, 'n1', NULL, false),
	(20, 4, '2080-03-25 01:00:00+00', 0, 0, '2080-03-25 01:00:00+00', '2080-03-25 02:30:00+00', 4, 'n1', NULL, false),
	(20, 4, '2080-03-26 01:00:00+00', 0, 0, '2080-03-26 01:00:00+00', '2080-03-26 02:30:00+00', 4, 'n1', NULL, false),
	(20, 4, '2080-03-27 01:00:00+00', 0, 0, '2080-03-27 01:00:00+00', '2080-03-27 02:30:00+00', 4, 'n1', NULL, false),
	(20, 4, '2080-03-28 01:00:00+00', 0, 0, '2080-03-28 01:00:00+00', '2080-03-28 02:30:00+00', 4, 'n1', NULL, false),
	(22, 1, '2080-06-28 15:00:00+00', 0, 0, '2080-06-28 15:00:00+00', '2080-06-28 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2081-06-27 15:00:00+00', 0, 0, '2081-06-27 15:00:00+00', '2081-06-27 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2082-06-26 15:00:00+00', 0, 0, '2082-06-26 15:00:00+00', '2082-06-26 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2083-06-25 15:00:00+00', 0, 0, '2083-06-25 15:00:00+00', '2083-06-25 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2084-06-30 15:00:00+00', 0, 0, '2084-06-30 15:00:00+00', '2084-06-30 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2085-06-29 15:00:00+00', 0, 0, '2085-06-29 15:00:00+00', '2085-06-29 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2086-06-28 15:00:00+00', 0, 0, '2086-06-28 15:00:00+00', '2086-06-28 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2087-06-27 15:00:00+00', 0, 0, '2087-06-27 15:00:00+00', '2087-06-27 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2088-06-25 15:00:00+00', 0, 0, '2088-06-25 15:00:00+00', '2088-06-25 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2089-06-24 15:00:00+00', 0, 0, '2089-06-24 15:00:00+00', '2089-06-24 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2090-06-30 15:00:00+00', 0, 0, '2090-06-30 15:00:00+00', '2090-06-30 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2091-06-29 15:00:00+00', 0, 0, '2091-06-29 15:00:00+00', '2091-06-29 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2092-06-27 15:00:00+00', 0, 0, '2092-06-27 15:00:00+00', '2092-06-27 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2093-06-26 15:00:00+00', 0, 0, '2093-06-26 15:00:00+00', '2093-06-26 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2094-06-25 15:00:00+00', 0, 0, '2094-06-25 15:00:00+00', '2094-06-25 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2095-06-24 15:00:00+00', 0, 0, '2095-06-24 15:00:00+00', '2095-06-24 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2096-06-29 15:00:00+00', 0, 0, '2096-06-29 15:00:00+00', '2096-06-29 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2097-06-28 15:00:00+00', 0, 0, '2097-06-28 15:00:00+00', '2097-06-28 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2098-06-27 15:00:00+00', 0, 0, '2098-06-27 15:00:00+00', '2098-06-27 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2099-06-26 15:00:00+00', 0, 0, '2099-06-26 15:00:00+00', '2099-06-26 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2100-06-25 15:00:00+00', 0, 0, '2100-06-25 15:00:00+00', '2100-06-25 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2101-06-24 15:00:00+00', 0, 0, '2101-06-24 15:00:00+00', '2101-06-24 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2102-06-30 15:00:00+00', 0, 0, '2102-06-30 15:00:00+00', '2102-06-30 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2103-06-29 15:00:00+00', 0, 0, '2103-06-29 15:00:00+00', '2103-06-29 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2104-06-27 15:00:00+00', 0, 0, '2104-06-27 15:00:00+00', '2104-06-27 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2105-06-26 15:00:00+00', 0, 0, '2105-06-26 15:00:00+00', '2105-06-26 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2106-06-25 15:00:00+00', 0, 0, '2106-06-25 15:00:00+00', '2106-06-25 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2107-06-24 15:00:00+00', 0, 0, '2107-06-24 15:00:00+00', '2107-06-24 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2108-06-29 15:00:00+00', 0, 0, '2108-06-29 15:00:00+00', '2108-06-29 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2109-06-28 15:00:00+00', 0, 0, '2109-06-28 15:00:00+00', '2109-06-28 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2110-06-27 15:00:00+00', 0, 0, '2110-06-27 15:00:00+00', '2110-06-27 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2111-06-26 15:00:00+00', 0, 0, '2111-06-26 15:00:00+00', '2111-06-26 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2112-06-24 15:00:00+00', 0, 0, '2112-06-24 15:00:00+00', '2112-06-24 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2113-06-30 15:00:00+00', 0, 0, '2113-06-30 15:00:00+00', '2113-06-30 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2114-06-29 15:00:00+00', 0, 0, '2114-06-29 15:00:00+00', '2114-06-29 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2115-06-28 15:00:00+00', 0, 0, '2115-06-28 15:00:00+00', '2115-06-28 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2116-06-26 15:00:00+00', 0, 0, '2116-06-26 15:00:00+00', '2116-06-26 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2117-06-25 15:00:00+00', 0, 0, '2117-06-25 15:00:00+00', '2117-06-25 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2118-06-24 15:00:00+00', 0, 0, '2118-06-24 15:00:00+00', '2118-06-24 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2119-06-30 15:00:00+00', 0, 0, '2119-06-30 15:00:00+00', '2119-06-30 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2120-06-28 15:00:00+00', 0, 0, '2120-06-28 15:00:00+00', '2120-06-28 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2121-06-27 15:00:00+00', 0, 0, '2121-06-27 15:00:00+00', '2121-06-27 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2122-06-26 15:00:00+00', 0, 0, '2122-06-26 15:00:00+00', '2122-06-26 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2123-06-25 15:00:00+00', 0, 0, '2123-06-25 15:00:00+00', '2123-06-25 16:00:00+00', 1, 'n1', NULL, false),
	(22, 1, '2124-06-30 15:00:00+00', 0, 0, '2124-06-30 15:00:00+00', '2124-06-30 16:00:00+00', 1, 'n1', NULL, false),
	(38, 1, '2081-05-19 07:00:00+00', 0, 0, '2081-05-19 07:00:00+00', '2081-05-19 08:00:00+00', 1, NULL, NULL, false),
	(38, 1, '2082-05-18 07:00:00+00', 0, 0, '2082-05-18 07:00:00+00', '2082-05-18 08:00:00+00', 1, NULL, NULL, false),
	(38, 1, '2083-05-17 07:00:00+00', 0, 0, '2083-05-17 07:00:00+00', '2083-05-17 08:00:00+00', 1, NULL, NULL, false),
	(28, 2, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(28, 2, '2080-03-28 08:00:00+00', 0, 0, '2080-03-28 08:00:00+00', '2080-03-28 09:00:00+00', 1, NULL, NULL, false),
	(28, 2, '2080-03-29 08:00:00+00', 0, 0, '2080-03-29 08:00:00+00', '2080-03-29 09:00:00+00', 1, NULL, NULL, false),
	(20, 5, '2080-03-26 01:00:00+00', 0, 0, '2080-03-26 01:00:00+00', '2080-03-26 02:30:00+00', 4, 'n2', NULL, false),
	(20, 5, '2080-03-27 01:00:00+00', 0, 0, '2080-03-27 01:00:00+00', '2080-03-27 02:30:00+00', 4, 'n1', NULL, true),
	(20, 5, '2080-03-30 01:00:00+00', 0, 0, '2080-04-06 01:00:00+00', '2080-04-06 02:30:00+00', 4, 'n1', NULL, false),
	(20, 5, '2080-03-25 01:00:00+00', 0, 0, '2080-03-25 01:00:00+00', '2080-03-25 02:30:00+00', 4, 'n1', NULL, false),
	(20, 5, '2080-03-28 01:00:00+00', 0, 0, '2080-03-28 01:00:00+00', '2080-03-28 02:30:00+00', 4, 'n1', NULL, false),
	(29, 2, '2080-03-27 08:00:00+00', 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 09:00:00+00', 1, NULL, NULL, false),
	(29, 2, '2080-04-10 07:00:00+00', 0, 0, '2080-04-10 07:00:00+00', '2080-04-10 08:00:00+00', 1, NULL, NULL, false),
	(29, 2, '2080-04-17 07:00:00+00', 0, 0, '2080-04-17 07:00:00+00', '2080-04-17 08:00:00+00', 1, NULL, NULL, false),
	(34, 2, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(34, 2, '2080-04-09 07:00:00+00', 0, 0, '2080-04-09 07:00:00+00', '2080-04-09 08:00:00+00', 1, NULL, NULL, false),
	(34, 2, '2080-04-16 07:00:00+00', 0, 0, '2080-04-16 07:00:00+00', '2080-04-16 08:00:00+00', 1, NULL, NULL, false),
	(31, 2, '2080-06-07 07:00:00+00', 0, 0, '2080-06-07 07:00:00+00', '2080-06-07 08:00:00+00', 1, NULL, NULL, false),
	(31, 1, '2080-07-05 07:00:00+00', 0, 0, '2080-07-05 07:00:00+00', '2080-07-05 08:00:00+00', 1, NULL, NULL, false),
	(29, 1, '2080-03-27 08:00:00+00', 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 09:00:00+00', 1, NULL, NULL, false),
	(29, 1, '2080-04-03 07:00:00+00', 0, 0, '2080-04-03 07:00:00+00', '2080-04-03 08:00:00+00', 1, NULL, NULL, false),
	(29, 1, '2080-04-10 07:00:00+00', 0, 0, '2080-04-10 07:00:00+00', '2080-04-10 08:00:00+00', 1, NULL, NULL, false),
	(29, 1, '2080-04-17 07:00:00+00', 0, 0, '2080-04-17 07:00:00+00', '2080-04-17 08:00:00+00', 1, NULL, NULL, false),
	(34, 1, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(34, 1, '2080-04-02 07:00:00+00', 0, 0, '2080-04-02 07:00:00+00', '2080-04-02 08:00:00+00', 1, NULL, NULL, false),
	(34, 1, '2080-04-09 07:00:00+00', 0, 0, '2080-04-09 07:00:00+00', '2080-04-09 08:00:00+00', 1, NULL, NULL, false),
	(34, 1, '2080-04-16 07:00:00+00', 0, 0, '2080-04-16 07:00:00+00', '2080-04-16 08:00:00+00', 1, NULL, NULL, false),
	(38, 2, '2082-05-18 07:00:00+00', 0, 0, '2082-05-18 07:00:00+00', '2082-05-18 08:00:00+00', 1, NULL, NULL, false),
	(22, 1, '2125-06-29 15:00:00+00', 0, 0, '2125-06-29 15:00:00+00', '2125-06-29 16:00:00+00', 1, 'n1', NULL, false),
	(35, 1, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(35, 1, '2080-03-27 08:00:00+00', 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 09:00:00+00', 1, NULL, NULL, false),
	(35, 1, '2080-03-28 08:00:00+00', 0, 0, '2080-03-28 08:00:00+00', '2080-03-28 09:00:00+00', 1, NULL, NULL, false),
	(26, 2, '2080-03-29 08:00:00+00', 0, 0, '2080-03-29 08:00:00+00', '2080-03-29 09:00:00+00', 1, NULL, NULL, false),
	(26, 2, '2080-04-12 07:00:00+00', 0, 0, '2080-04-12 07:00:00+00', '2080-04-12 08:00:00+00', 1, NULL, NULL, false),
	(26, 2, '2080-04-19 07:00:00+00', 0, 0, '2080-04-19 07:00:00+00', '2080-04-19 08:00:00+00', 1, NULL, NULL, false),
	(31, 2, '2080-07-05 07:00:00+00', 0, 0, '2080-07-05 07:00:00+00', '2080-07-05 08:00:00+00', 1, NULL, NULL, false),
	(21, 4, '2080-03-27 08:00:00+00', 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 10:00:00+00', 4, 'n1', NULL, true),
	(21, 4, '2080-04-07 07:00:00+00', 0, 0, '2080-04-06 08:00:00+00', '2080-04-06 10:00:00+00', 4, 'n1', NULL, false),
	(21, 4, '2080-03-25 08:00:00+00', 0, 0, '2080-03-25 08:00:00+00', '2080-03-25 10:00:00+00', 4, 'n1', NULL, false),
	(21, 4, '2080-03-31 07:00:00+00', 0, 0, '2080-03-31 07:00:00+00', '2080-03-31 09:00:00+00', 4, 'n1', NULL, false),
	(21, 4, '2080-04-01 07:00:00+00', 0, 0, '2080-04-01 07:00:00+00', '2080-04-01 09:00:00+00', 4, 'n1', NULL, false),
	(21, 4, '2080-04-08 07:00:00+00', 0, 0, '2080-04-08 07:00:00+00', '2080-04-08 09:00:00+00', 4, 'n1', NULL, false),
	(31, 1, '2080-04-05 07:00:00+00', 0, 0, '2080-04-05 07:00:00+00', '2080-04-05 08:00:00+00', 1, NULL, NULL, false),
	(31, 1, '2080-05-03 07:00:00+00', 0, 0, '2080-05-03 07:00:00+00', '2080-05-03 08:00:00+00', 1, NULL, NULL, false),
	(38, 2, '2080-05-13 07:00:00+00', 0, 0, '2080-05-13 07:00:00+00', '2080-05-13 08:00:00+00', 1, NULL, NULL, false),
	(27, 1, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(27, 1, '2080-04-02 07:00:00+00', 0, 0, '2080-04-02 07:00:00+00', '2080-04-02 08:00:00+00', 1, NULL, NULL, false),
	(27, 1, '2080-04-09 07:00:00+00', 0, 0, '2080-04-09 07:00:00+00', '2080-04-09 08:00:00+00', 1, NULL, NULL, false),
	(27, 1, '2080-04-16 07:00:00+00', 0, 0, '2080-04-16 07:00:00+00', '2080-04-16 08:00:00+00', 1, NULL, NULL, false),
	(22, 1, '2126-06-28 15:00:00+00', 0, 0, '2126-06-28 15:00:00+00', '2126-06-28 16:00:00+00', 1, 'n1', NULL, false),
	(27, 2, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(27, 2, '2080-04-09 07:00:00+00', 0, 0, '2080-04-09 07:00:00+00', '2080-04-09 08:00:00+00', 1, NULL, NULL, false),
	(27, 2, '2080-04-16 07:00:00+00', 0, 0, '2080-04-16 07:00:00+00', '2080-04-16 08:00:00+00', 1, NULL, NULL, false),
	(37, 1, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(37, 1, '2080-04-01 07:00:00+00', 0, 0, '2080-04-01 07:00:00+00', '2080-04-01 08:00:00+00', 1, NULL, NULL, false),
	(37, 1, '2080-04-08 07:00:00+00', 0, 0, '2080-04-08 07:00:00+00', '2080-04-08 08:00:00+00', 1, NULL, NULL, false),
	(37, 1, '2080-04-15 07:00:00+00', 0, 0, '2080-04-15 07:00:00+00', '2080-04-15 08:00:00+00', 1, NULL, NULL, false),
	(38, 1, '2080-05-13 07:00:00+00', 0, 0, '2080-05-13 07:00:00+00', '2080-05-13 08:00:00+00', 1, NULL, NULL, false),
	(33, 2, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(33, 2, '2080-03-30 08:00:00+00', 0, 0, '2080-03-30 08:00:00+00', '2080-03-30 09:00:00+00', 1, NULL, NULL, false),
	(33, 2, '2080-04-01 07:00:00+00', 0, 0, '2080-04-01 07:00:00+00', '2080-04-01 08:00:00+00', 1, NULL, NULL, false),
	(33, 1, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(33, 1, '2080-03-28 08:00:00+00', 0, 0, '2080-03-28 08:00:00+00', '2080-03-28 09:00:00+00', 1, NULL, NULL, false),
	(33, 1, '2080-03-30 08:00:00+00', 0, 0, '2080-03-30 08:00:00+00', '2080-03-30 09:00:00+00', 1, NULL, NULL, false),
	(33, 1, '2080-04-01 07:00:00+00', 0, 0, '2080-04-01 07:00:00+00', '2080-04-01 08:00:00+00', 1, NULL, NULL, false),
	(31, 1, '2080-06-07 07:00:00+00', 0, 0, '2080-06-07 07:00:00+00', '2080-06-07 08:00:00+00', 1, NULL, NULL, false),
	(30, 1, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(30, 1, '2080-03-27 08:00:00+00', 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 09:00:00+00', 1, NULL, NULL, false),
	(30, 1, '2080-03-28 08:00:00+00', 0, 0, '2080-03-28 08:00:00+00', '2080-03-28 09:00:00+00', 1, NULL, NULL, false),
	(30, 1, '2080-03-29 08:00:00+00', 0, 0, '2080-03-29 08:00:00+00', '2080-03-29 09:00:00+00', 1, NULL, NULL, false),
	(32, 2, '2080-03-27 08:00:00+00', 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 09:00:00+00', 1, NULL, NULL, false),
	(32, 2, '2080-04-01 07:00:00+00', 0, 0, '2080-04-01 07:00:00+00', '2080-04-01 08:00:00+00', 1, NULL, NULL, false),
	(32, 2, '2080-04-03 07:00:00+00', 0, 0, '2080-04-03 07:00:00+00', '2080-04-03 08:00:00+00', 1, NULL, NULL, false),
	(37, 2, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(37, 2, '2080-04-08 07:00:00+00', 0, 0, '2080-04-08 07:00:00+00', '2080-04-08 08:00:00+00', 1, NULL, NULL, false),
	(37, 2, '2080-04-15 07:00:00+00', 0, 0, '2080-04-15 07:00:00+00', '2080-04-15 08:00:00+00', 1, NULL, NULL, false),
	(30, 2, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(30, 2, '2080-03-28 08:00:00+00', 0, 0, '2080-03-28 08:00:00+00', '2080-03-28 09:00:00+00', 1, NULL, NULL, false),
	(30, 2, '2080-03-29 08:00:00+00', 0, 0, '2080-03-29 08:00:00+00', '2080-03-29 09:00:00+00', 1, NULL, NULL, false),
	(32, 1, '2080-03-27 08:00:00+00', 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 09:00:00+00', 1, NULL, NULL, false),
	(32, 1, '2080-03-29 08:00:00+00', 0, 0, '2080-03-29 08:00:00+00', '2080-03-29 09:00:00+00', 1, NULL, NULL, false),
	(32, 1, '2080-04-01 07:00:00+00', 0, 0, '2080-04-01 07:00:00+00', '2080-04-01 08:00:00+00', 1, NULL, NULL, false),
	(32, 1, '2080-04-03 07:00:00+00', 0, 0, '2080-04-03 07:00:00+00', '2080-04-03 08:00:00+00', 1, NULL, NULL, false),
	(36, 1, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(36, 1, '2080-03-27 08:00:00+00', 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 09:00:00+00', 1, NULL, NULL, false),
	(23, 1, '2080-03-25 17:00:00+00', 0, 0, '2080-03-25 17:00:00+00', '2080-03-25 18:00:00+00', 1, 'n1', NULL, false),
	(23, 1, '2080-03-26 17:00:00+00', 0, 0, '2080-03-26 17:00:00+00', '2080-03-26 18:00:00+00', 1, 'n1', NULL, false),
	(23, 1, '2080-03-27 17:00:00+00', 0, 0, '2080-03-27 17:00:00+00', '2080-03-27 18:00:00+00', 1, 'n1', NULL, false),
	(23, 1, '2080-03-28 17:00:00+00', 0, 0, '2080-03-28 17:00:00+00', '2080-03-28 18:00:00+00', 1, 'n1', NULL, false),
	(23, 1, '2080-03-29 17:00:00+00', 0, 0, '2080-03-29 17:00:00+00', '2080-03-29 18:00:00+00', 1, 'n1', NULL, false),
	(23, 1, '2080-03-30 17:00:00+00', 0, 0, '2080-03-30 17:00:00+00', '2080-03-30 18:00:00+00', 1, 'n1', NULL, false),
	(31, 2, '2080-04-05 07:00:00+00', 0, 0, '2080-04-05 07:00:00+00', '2080-04-05 08:00:00+00', 1, NULL, NULL, false),
	(36, 2, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(28, 1, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(28, 1, '2080-03-27 08:00:00+00', 0, 0, '2080-03-27 08:00:00+00', '2080-03-27 09:00:00+00', 1, NULL, NULL, false),
	(28, 1, '2080-03-28 08:00:00+00', 0, 0, '2080-03-28 08:00:00+00', '2080-03-28 09:00:00+00', 1, NULL, NULL, false),
	(28, 1, '2080-03-29 08:00:00+00', 0, 0, '2080-03-29 08:00:00+00', '2080-03-29 09:00:00+00', 1, NULL, NULL, false),
	(38, 2, '2083-05-17 07:00:00+00', 0, 0, '2083-05-17 07:00:00+00', '2083-05-17 08:00:00+00', 1, NULL, NULL, false),
	(35, 2, '2080-03-26 08:00:00+00', 0, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 1, NULL, NULL, false),
	(35, 2, '2080-03-28 08:00:00+00', 0, 0, '2080-03-28 08:00:00+00', '2080-03-28 09:00:00+00', 1, NULL, NULL, false),
	(26, 1, '2080-03-29 08:00:00+00', 0, 0, '2080-03-29 08:00:00+00', '2080-03-29 09:00:00+00', 1, NULL, NULL, false),
	(26, 1, '2080-04-05 07:00:00+00', 0, 0, '2080-04-05 07:00:00+00', '2080-04-05 08:00:00+00', 1, NULL, NULL, false),
	(26, 1, '2080-04-12 07:00:00+00', 0, 0, '2080-04-12 07:00:00+00', '2080-04-12 08:00:00+00', 1, NULL, NULL, false),
	(26, 1, '2080-04-19 07:00:00+00', 0, 0, '2080-04-19 07:00:00+00', '2080-04-19 08:00:00+00', 1, NULL, NULL, false);

INSERT INTO public.output OVERRIDING SYSTEM VALUE VALUES
	(1, 0, 1, 1, 'stdout', '\x68c3a96c6c6f0a'),
	(1, 7, 1, 2, 'stderr', '\xff00');

INSERT INTO public.own_login VALUES
	('earmark_sql_5', 'b1a6bbe70ee7333ff057c2cad1309729c8a62d01d4c6c172');

INSERT INTO public.plan_nodes VALUES
	('default', 2, 1, 'lost', '{"cpu": 4}', NULL, NULL),
	('default', 3, 1, 'lost', '{"cpu": 0}', NULL, NULL),
	('nodes', 1, 1, 'n1', '{"gpu": 4}', 'r1', '{"model": "a100"}'),
	('nodes', 1, 2, 'n2', '{"gpu": 4}', 'r1', '{"model": "a100"}'),
	('nodes', 2, 1, 'n1', '{"gpu": 4}', 'r1', '{"model": "a100"}'),
	('nodes', 2, 2, 'n2', '{"gpu": 4}', 'r1', '{"model": "a100"}'),
	('pods', 2, 1, 'k1', '{"gpu": 2}', NULL, NULL),
	('cluster', 2, 1, 'w1', '{"cpu": 8, "gpu": 2}', 'r1', '{"pool": "gpu"}'),
	('default', 4, 1, 'lost', '{"cpu": 0}', NULL, NULL),
	('default', 4, 2, 'spare', '{"cpu": 4}', NULL, NULL),
	('default', 5, 1, 'drained', '{"cpu": 4}', NULL, NULL),
	('default', 5, 2, 'lost', '{"cpu": 0}', NULL, NULL),
	('default', 5, 3, 'spare', '{"cpu": 4}', NULL, NULL),
	('default', 6, 1, 'drained', '{"cpu": 4}', NULL, NULL),
	('default', 6, 2, 'lost', '{"cpu": 0}', NULL, NULL),
	('default', 6, 3, 'removed', '{"cpu": 4}', NULL, NULL),
	('default', 6, 4, 'spare', '{"cpu": 4}', NULL, NULL),
	('default', 7, 1, 'drained', '{"cpu": 0}', NULL, NULL),
	('default', 7, 2, 'lost', '{"cpu": 0}', NULL, NULL),
	('default', 7, 3, 'removed', '{"cpu": 4}', NULL, NULL),
	('default', 7, 4, 'spare', '{"cpu": 4}', NULL, NULL),
	('default', 8, 1, 'drained', '{"cpu": 0}', NULL, NULL),
	('default', 8, 2, 'lost', '{"cpu": 0}', NULL, NULL),
	('default', 8, 3, 'spare', '{"cpu": 4}', NULL, NULL),
	('default', 9, 1, 'drained', '{"cpu": 0}', NULL, NULL),
	('default', 9, 2, 'lost', '{"cpu": 0}', NULL, NULL),
	('default', 9, 3, 'out', '{"cpu": 8, "gpu": 2}', NULL, NULL),
	('default', 9, 4, 'spare', '{"cpu": 4}', NULL, NULL),
	('default', 10, 1, 'drained', '{"cpu": 0}', NULL, NULL),
	('default', 10, 2, 'lost', '{"cpu": 0}', NULL, NULL),
	('default', 10, 3, 'out', '{"cpu": 8, "gpu": 1}', NULL, NULL),
	('default', 10, 4, 'spare', '{"cpu": 4}', NULL, NULL);

INSERT INTO public.plans VALUES
	('default', 1, NULL, '{}', '{"kind": "builtin"}', 'move', '365 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:19.528+00', 'earmark', '2027-01-02 13:35:19.62+00'),
	('default', 2, NULL, '{}', '{"kind": "builtin"}', 'move', '365 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:19.62+00', 'earmark', '2027-01-02 13:35:20.618+00'),
	('past', 1, '{"gpu": 8}', NULL, '{"kind": "none"}', 'move', '365 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:20.868+00', 'admin', NULL),
	('total', 1, '{"cpu": 64, "gpu": 8, "memory": 274877906944}', NULL, '{"kind": "none"}', 'move', '36500 days', '00:00:30', '00:10:00', NULL, '00:01:00', '01:00:00', '7 days', 5, '{"cpu": 0.5}', '{"peak": "100%", "window": "1d", "average": "90%"}', '[{"peak": {"gpu": 4}, "user": "bob"}, {"peak": {"gpu": 16}, "group": "lab"}]', '{"see": ["*"], "book": ["group:lab"], "administer": ["ada"]}', '2027-01-02 13:35:24.415+00', 'admin', '2027-01-02 13:35:24.507+00'),
	('total', 2, '{"cpu": 64, "gpu": 8, "memory": 274877906944}', NULL, '{"kind": "none"}', 'move', '36500 days', '00:00:30', '00:10:00', NULL, '00:01:00', '01:00:00', '7 days', 5, '{"cpu": 0.5}', '{"peak": "100%", "window": "1d", "average": "90%"}', '[{"peak": {"gpu": 4}, "user": "bob"}, {"peak": {"gpu": 16}, "group": "lab"}]', '{"see": ["*"], "book": ["group:lab"], "administer": ["ada"]}', '2027-01-02 13:35:24.507+00', 'admin', NULL),
	('nodes', 1, NULL, NULL, '{"kind": "none"}', 'move', '36500 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:24.522+00', 'admin', '2027-01-02 13:35:24.795+00'),
	('nodes', 2, NULL, NULL, '{"kind": "none"}', 'move', '36500 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:24.795+00', 'admin', NULL),
	('rules', 1, '{"gpu": 100}', NULL, '{"kind": "none"}', 'move', '36500 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:24.805+00', 'admin', NULL),
	('pods', 1, NULL, '{}', '{"kind": "kubernetes", "dry_run": true, "namespaces": {"team": ["ada"]}}', 'move', '36500 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:25.006+00', 'admin', '2027-01-02 13:35:25.102+00'),
	('pods', 2, NULL, '{}', '{"kind": "kubernetes", "dry_run": true, "namespaces": {"team": ["ada"]}}', 'move', '36500 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:25.102+00', 'earmark', '2027-01-02 13:35:25.183+00'),
	('shared', 1, '{"cpu": 2}', NULL, '{"kind": "builtin"}', 'stop', '36500 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:25.261+00', 'admin', NULL),
	('watchful', 1, NULL, '{"pool": "none"}', '{"kind": "builtin"}', 'move', '36500 days', '00:00:30', '00:10:00', '01:00:00', NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:25.265+00', 'admin', NULL),
	('cluster', 1, NULL, '{"pool": "gpu"}', '{"kind": "builtin"}', 'move', '36500 days', '00:00:01', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:25.257+00', 'admin', '2027-01-02 13:35:25.272+00'),
	('cluster', 2, NULL, '{"pool": "gpu"}', '{"kind": "builtin"}', 'move', '36500 days', '00:00:01', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:25.272+00', 'earmark', NULL),
	('default', 3, NULL, '{}', '{"kind": "builtin"}', 'move', '365 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:20.618+00', 'earmark', '2027-01-02 13:35:25.28+00'),
	('default', 4, NULL, '{}', '{"kind": "builtin"}', 'move', '365 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:25.28+00', 'earmark', '2027-01-02 13:35:25.288+00'),
	('default', 5, NULL, '{}', '{"kind": "builtin"}', 'move', '365 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:25.288+00', 'earmark', '2027-01-02 13:35:25.296+00'),
	('default', 6, NULL, '{}', '{"kind": "builtin"}', 'move', '365 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:25.296+00', 'earmark', '2027-01-02 13:35:25.306+00'),
	('default', 7, NULL, '{}', '{"kind": "builtin"}', 'move', '365 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:25.306+00', 'earmark', '2027-01-02 13:35:25.319+00'),
	('default', 8, NULL, '{}', '{"kind": "builtin"}', 'move', '365 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:25.319+00', 'earmark', '2027-01-02 13:35:26.493+00'),
	('default', 9, NULL, '{}', '{"kind": "builtin"}', 'move', '365 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:26.493+00', 'earmark', '2027-01-02 13:35:26.501+00'),
	('default', 10, NULL, '{}', '{"kind": "builtin"}', 'move', '365 days', '00:00:30', '00:10:00', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, '{"see": ["*"], "administer": []}', '2027-01-02 13:35:26.501+00', 'earmark', NULL);

INSERT INTO public.queues VALUES
	('root.research', NULL, NULL, 1, 'fifo', 'open', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, true, NULL, NULL, NULL, '2027-01-02 13:35:25.23+00', 'admin', '2027-01-02 13:35:25.237+00'),
	('root.research', '"60%"', '{"gpu": 4}', 2, 'drf', 'open', '"100%"', 100, 10, 5, 3, '25%', '00:00:01', '00:00:10', true, '{"db": "NOTIN,NODE,db"}', '["group:lab"]', '["ada"]', '2027-01-02 13:35:25.237+00', 'admin', NULL),
	('root.closed', NULL, NULL, 1, 'fifo', 'stopped', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '2027-01-02 13:35:25.241+00', 'admin', NULL),
	('root.gone', NULL, NULL, 1, 'fifo', 'open', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, true, NULL, NULL, NULL, '2027-01-02 13:35:25.246+00', 'admin', '2027-01-02 13:35:25.252+00');

INSERT INTO public.refusals VALUES
	(56, '2027-01-02 13:35:24.485+00', 'total', 'bob', NULL, 'no_room', 'no room for 1 container of cpu=0.5, gpu=1 for 1h from 2080-03-31T00:00:00Z to 2080-03-31T01:00:00Z', '{"name": null, "plan": "total", "owner": "bob", "prefer": "earliest", "stages": [{"gang": 1, "duration": "1h", "resources": {"cpu": 0.5, "gpu": 1}, "containers": 1}], "combine": "all", "if_full": "refuse", "movable": false, "deadline": "2080-03-31T01:00:00Z", "priority": 0, "recurrence": null, "shared_with": [], "earliest_start": "2080-03-31T00:00:00Z"}', '[{"end": "2080-03-31T01:00:00Z", "free": 0, "start": "2080-03-31T00:00:00Z", "needed": 1, "resource": "gpu"}]', true),
	(57, '2027-01-02 13:35:24.489+00', 'total', 'bob', NULL, 'quota_exceeded', 'over quota: bob may book gpu=4 at once', '{"name": null, "plan": "total", "owner": "bob", "prefer": "earliest", "stages": [{"gang": 5, "duration": "1h", "resources": {"cpu": 0.5, "gpu": 1}, "containers": 5}], "combine": "all", "if_full": "refuse", "movable": false, "deadline": "2080-03-25T10:00:00Z", "priority": 0, "recurrence": null, "shared_with": [], "earliest_start": "2080-03-25T09:00:00Z"}', '[{"end": "2080-03-25T10:00:00Z", "free": 4, "start": "2080-03-25T09:00:00Z", "needed": 5, "resource": "gpu"}]', true),
	(58, '2027-01-02 13:35:24.494+00', 'total', 'bob', NULL, 'exceeds_capacity', 'plan total (cpu=64, gpu=8, memory=256Gi) could never hold 9 containers of cpu=0.5, gpu=1 for 1h', '{"name": null, "plan": "total", "owner": "bob", "prefer": "earliest", "stages": [{"gang": 9, "duration": "1h", "resources": {"cpu": 0.5, "gpu": 1}, "containers": 9}], "combine": "all", "if_full": "refuse", "movable": false, "deadline": "2080-03-25T10:00:00Z", "priority": 0, "recurrence": null, "shared_with": [], "earliest_start": "2080-03-25T09:00:00Z"}', '[{"end": "2080-03-25T10:00:00Z", "free": 8, "start": "2080-03-25T09:00:00Z", "needed": 9, "resource": "gpu"}]', true),
	(59, '2027-01-02 13:35:24.498+00', 'total', 'ada', 5, 'no_room', 'no room for 1 container of cpu=0.5, gpu=1 for 1h from 2080-03-31T00:00:00Z to 2080-03-31T01:00:00Z', '{"name": null, "plan": "total", "owner": "ada", "prefer": "earliest", "stages": [{"gang": 1, "duration": "1h", "resources": {"cpu": 0.5, "gpu": 1}, "containers": 1}], "combine": "all", "if_full": "refuse", "movable": false, "deadline": "2080-03-31T01:00:00Z", "priority": 0, "recurrence": null, "shared_with": [], "earliest_start": "2080-03-31T00:00:00Z"}', '[{"end": "2080-03-31T01:00:00Z", "free": 0, "start": "2080-03-31T00:00:00Z", "needed": 1, "resource": "gpu"}]', true);

INSERT INTO public.reservations VALUES
	(3, 1, 'past', NULL, 'admin', '2027-01-02 13:35:20.877+00', '2027-01-02 13:35:22.877+00', 'all', 'earliest', false, 0, '2027-01-02 13:35:20.877+00', '2027-01-02 13:35:24.377+00', false, false, '2027-01-02 13:35:20.877+00', 'booked', NULL, '2027-01-02 13:35:20.877+00', 'admin', '2027-01-02 13:35:20.883+00', NULL, NULL, NULL, 'refuse', false, '{"count": 2, "every": "2s"}', '2027-01-02 13:35:20.877+00', NULL, NULL),
	(3, 2, 'past', NULL, 'admin', '2027-01-02 13:35:20.877+00', '2027-01-02 13:35:22.877+00', 'all', 'earliest', false, 0, '2027-01-02 13:35:20.877+00', '2027-01-02 13:35:24.377+00', false, false, '2027-01-02 13:35:20.877+00', 'released', NULL, '2027-01-02 13:35:20.883+00', 'admin', NULL, NULL, NULL, NULL, 'refuse', false, '{"count": 2, "every": "2s"}', '2027-01-02 13:35:20.877+00', NULL, NULL),
	(2, 1, 'past', NULL, 'ada', '2027-01-02 13:35:20.875+00', '2028-01-02 13:35:20.875+00', 'all', 'earliest', false, 0, '2027-01-02 13:35:20.875+00', '2027-01-02 14:35:20.875+00', false, false, '2027-01-02 13:35:20.875+00', 'booked', NULL, '2027-01-02 13:35:20.875+00', 'ada', '2027-01-02 13:35:20.895+00', NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(2, 2, 'past', NULL, 'ada', '2027-01-02 13:35:20.875+00', '2028-01-02 13:35:20.875+00', 'all', 'earliest', false, 0, '2027-01-02 13:35:20.875+00', '2027-01-02 13:35:22.875+00', false, false, '2027-01-02 13:35:20.875+00', 'updated', NULL, '2027-01-02 13:35:20.895+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(4, 1, 'past', NULL, 'ada', '2027-01-02 13:35:20.88+00', '2027-01-02 13:35:22.879+00', 'all', 'earliest', false, 0, '2027-01-02 13:35:20.88+00', '2027-01-02 13:35:22.879+00', false, false, '2027-01-02 13:35:20.88+00', 'booked', 'no room for 8 containers of gpu=1 for 1s from 2027-01-02T13:35:20.880Z to 2027-01-02T13:35:22.879Z', '2027-01-02 13:35:20.88+00', 'ada', '2027-01-02 13:35:21.895+00', NULL, NULL, NULL, 'wait', true, NULL, NULL, NULL, NULL),
	(4, 2, 'past', NULL, 'ada', '2027-01-02 13:35:20.88+00', '2027-01-02 13:35:22.879+00', 'all', 'earliest', false, 0, '2027-01-02 13:35:20.88+00', '2027-01-02 13:35:22.879+00', true, false, '2027-01-02 13:35:20.88+00', 'expired', 'it can wait no longer (deadline: the stages need 1s, but the window leaves 984ms once borrowers have had their grace period)', '2027-01-02 13:35:21.895+00', 'earmark', NULL, NULL, NULL, NULL, 'wait', true, NULL, NULL, NULL, NULL),
	(1, 1, 'past', NULL, 'ada', '2027-01-02 13:35:20.872+00', '2028-01-02 13:35:20.872+00', 'all', 'earliest', false, 0, '2027-01-02 13:35:20.872+00', '2027-01-02 14:35:20.872+00', false, false, '2027-01-02 13:35:20.872+00', 'booked', NULL, '2027-01-02 13:35:20.872+00', 'ada', '2027-01-02 13:35:24.408+00', NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(1, 2, 'past', NULL, 'ada', '2027-01-02 13:35:20.872+00', '2028-01-02 13:35:20.872+00', 'all', 'earliest', false, 0, '2027-01-02 13:35:20.872+00', '2027-01-02 13:35:24.408+00', true, false, '2027-01-02 13:35:20.872+00', 'released', NULL, '2027-01-02 13:35:24.408+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(5, 1, 'total', 'träning ''one''', 'ada', '2080-03-25 00:00:00+00', '2080-03-25 02:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 00:00:00+00', '2080-03-25 02:00:00+00', false, false, '2027-01-02 13:35:24.421+00', 'booked', NULL, '2027-01-02 13:35:24.421+00', 'ada', '2027-01-02 13:35:24.425+00', NULL, NULL, '["bob"]', 'refuse', false, NULL, NULL, NULL, NULL),
	(5, 2, 'total', NULL, 'ada', '2080-03-25 00:00:00+00', '2080-03-25 02:00:00+00', 'all', 'earliest', false, 2, '2080-03-25 00:00:00+00', '2080-03-25 02:00:00+00', false, false, '2027-01-02 13:35:24.421+00', 'updated', NULL, '2027-01-02 13:35:24.425+00', 'ada', '2027-01-02 13:35:24.429+00', 'update', '\x4e182fe0d5c42b7b1ebb630161195d3b', NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(5, 3, 'total', NULL, 'ada', '2080-03-25 00:00:00+00', '2080-03-25 02:30:00+00', 'all', 'earliest', false, 2, '2080-03-25 00:00:00+00', '2080-03-25 02:30:00+00', false, false, '2027-01-02 13:35:24.421+00', 'updated', NULL, '2027-01-02 13:35:24.429+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(6, 1, 'total', NULL, 'bob', '2080-03-25 03:00:00+00', '2080-03-25 04:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 03:00:00+00', '2080-03-25 04:00:00+00', false, false, '2027-01-02 13:35:24.434+00', 'booked', NULL, '2027-01-02 13:35:24.434+00', 'bob', '2027-01-02 13:35:24.438+00', NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(6, 2, 'total', NULL, 'bob', '2080-03-25 03:00:00+00', '2080-03-25 04:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 03:00:00+00', '2080-03-25 04:00:00+00', true, false, '2027-01-02 13:35:24.434+00', 'cancelled', NULL, '2027-01-02 13:35:24.438+00', 'bob', NULL, 'cancel', '\xaa1375aab25b4606d5be35a9fd5fb4ee', NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(7, 1, 'total', NULL, 'ada', '2080-03-26 00:00:00+00', '2080-03-26 08:00:00+00', 'all', 'spread', false, 0, '2080-03-26 00:00:00+00', '2080-03-26 04:00:00+00', false, false, '2027-01-02 13:35:24.442+00', 'booked', NULL, '2027-01-02 13:35:24.442+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(8, 1, 'total', NULL, 'ada', '2080-03-27 00:00:00+00', '2080-03-27 08:00:00+00', 'any', 'latest', false, 0, '2080-03-27 07:00:00+00', '2080-03-27 08:00:00+00', false, false, '2027-01-02 13:35:24.446+00', 'booked', NULL, '2027-01-02 13:35:24.446+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(9, 1, 'total', NULL, 'ada', '2080-03-28 00:00:00+00', '2080-03-28 08:00:00+00', 'order', 'spread', false, 0, '2080-03-28 00:00:00+00', '2080-03-28 04:00:00+00', false, false, '2027-01-02 13:35:24.45+00', 'booked', NULL, '2027-01-02 13:35:24.45+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(10, 1, 'total', NULL, 'ada', '2080-03-29 00:00:00+00', '2080-03-29 08:00:00+00', 'order_no_gap', 'latest', false, 0, '2080-03-29 05:00:00+00', '2080-03-29 08:00:00+00', false, false, '2027-01-02 13:35:24.454+00', 'booked', NULL, '2027-01-02 13:35:24.454+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(11, 1, 'total', NULL, 'ada', '2080-03-30 00:00:00+00', '2080-03-30 06:00:00+00', 'all', 'earliest', true, 0, '2080-03-30 00:00:00+00', '2080-03-30 01:00:00+00', false, false, '2027-01-02 13:35:24.457+00', 'booked', NULL, '2027-01-02 13:35:24.457+00', 'ada', '2027-01-02 13:35:24.46+00', NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(11, 2, 'total', NULL, 'ada', '2080-03-30 00:00:00+00', '2080-03-30 06:00:00+00', 'all', 'earliest', true, 0, '2080-03-30 01:00:00+00', '2080-03-30 02:00:00+00', false, false, '2027-01-02 13:35:24.457+00', 'moved', 'its time changed to make room for reservation 12', '2027-01-02 13:35:24.46+00', 'earmark', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(12, 1, 'total', NULL, 'bob', '2080-03-30 00:00:00+00', '2080-03-30 01:00:00+00', 'all', 'earliest', false, 0, '2080-03-30 00:00:00+00', '2080-03-30 01:00:00+00', false, false, '2027-01-02 13:35:24.46+00', 'booked', NULL, '2027-01-02 13:35:24.46+00', 'bob', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(13, 1, 'total', NULL, 'ada', '2080-03-31 00:00:00+00', '2080-03-31 02:00:00+00', 'all', 'earliest', false, 0, '2080-03-31 00:00:00+00', '2080-03-31 02:00:00+00', false, false, '2027-01-02 13:35:24.465+00', 'booked', NULL, '2027-01-02 13:35:24.465+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(14, 1, 'total', NULL, 'bob', '2080-03-31 00:00:00+00', '2080-03-31 02:00:00+00', 'all', 'earliest', false, 0, '2080-03-31 00:00:00+00', '2080-03-31 02:00:00+00', false, false, '2027-01-02 13:35:24.469+00', 'booked', 'no room for 4 containers of cpu=0.5, gpu=1 for 2h from 2080-03-31T00:00:00Z to 2080-03-31T02:00:00Z', '2027-01-02 13:35:24.469+00', 'bob', NULL, NULL, NULL, NULL, 'wait', true, NULL, NULL, NULL, NULL),
	(15, 1, 'total', NULL, 'ada', '2080-04-01 00:00:00+00', '2080-04-01 02:00:00+00', 'all', 'earliest', false, 0, '2080-04-01 00:00:00+00', '2080-04-01 02:00:00+00', false, false, '2027-01-02 13:35:24.473+00', 'booked', NULL, '2027-01-02 13:35:24.473+00', 'ada', '2027-01-02 13:35:24.48+00', NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(16, 1, 'total', NULL, 'bob', '2080-04-01 00:00:00+00', '2080-04-01 02:00:00+00', 'all', 'earliest', false, 0, '2080-04-01 00:00:00+00', '2080-04-01 02:00:00+00', false, false, '2027-01-02 13:35:24.476+00', 'booked', 'no room for 4 containers of cpu=0.5, gpu=1 for 2h from 2080-04-01T00:00:00Z to 2080-04-01T02:00:00Z', '2027-01-02 13:35:24.476+00', 'bob', '2027-01-02 13:35:24.48+00', NULL, NULL, NULL, 'wait', true, NULL, NULL, NULL, NULL),
	(15, 2, 'total', NULL, 'ada', '2080-04-01 00:00:00+00', '2080-04-01 02:00:00+00', 'all', 'earliest', false, 0, '2080-04-01 00:00:00+00', '2080-04-01 02:00:00+00', true, false, '2027-01-02 13:35:24.473+00', 'cancelled', NULL, '2027-01-02 13:35:24.48+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(16, 2, 'total', NULL, 'bob', '2080-04-01 00:00:00+00', '2080-04-01 02:00:00+00', 'all', 'earliest', false, 0, '2080-04-01 00:00:00+00', '2080-04-01 02:00:00+00', false, false, '2027-01-02 13:35:24.476+00', 'admitted', 'room has appeared for it', '2027-01-02 13:35:24.48+00', 'earmark', NULL, NULL, NULL, NULL, 'wait', false, NULL, NULL, NULL, NULL),
	(17, 1, 'total', NULL, 'ada', '2080-04-02 00:00:00+00', '2080-04-02 02:00:00+00', 'all', 'earliest', false, 0, '2080-04-02 00:00:00+00', '2080-04-02 02:00:00+00', false, false, '2027-01-02 13:35:24.502+00', 'booked', NULL, '2027-01-02 13:35:24.502+00', 'ada', '2027-01-02 13:35:24.507+00', NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(17, 2, 'total', NULL, 'ada', '2080-04-02 00:00:00+00', '2080-04-02 02:00:00+00', 'all', 'earliest', false, 0, '2080-04-02 00:00:00+00', '2080-04-02 02:00:00+00', false, true, '2027-01-02 13:35:24.502+00', 'at_risk', 'the plan no longer has room for it', '2027-01-02 13:35:24.507+00', 'admin', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(18, 1, 'total', NULL, 'ada', '2080-03-25 12:00:00+00', '2080-03-25 13:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 12:00:00+00', '2080-03-25 13:00:00+00', false, false, '2027-01-02 13:35:24.514+00', 'booked', NULL, '2027-01-02 13:35:24.514+00', 'ada', NULL, 'booking', '\xe5db7a90f309391cf7c26df48f9fc709', NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(19, 1, 'total', 'from yarn', 'ada', '2080-03-25 14:00:00+00', '2080-03-25 16:00:00+00', 'any', 'earliest', false, 0, '2080-03-25 14:00:00+00', '2080-03-25 15:00:00+00', false, false, '2027-01-02 13:35:24.518+00', 'booked', NULL, '2027-01-02 13:35:24.518+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, 'reservation_1000_0001', NULL),
	(20, 1, 'nodes', 'by_period', 'ada', '2080-03-25 01:00:00+00', '2080-03-25 03:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 01:00:00+00', '2080-03-30 03:00:00+00', false, false, '2027-01-02 13:35:24.528+00', 'booked', NULL, '2027-01-02 13:35:24.528+00', 'ada', '2027-01-02 13:35:24.536+00', NULL, NULL, NULL, 'refuse', false, '{"count": 6, "every": "1d"}', '2080-03-25 01:00:00+00', NULL, NULL),
	(20, 2, 'nodes', 'by_period', 'ada', '2080-03-25 01:00:00+00', '2080-03-25 03:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 01:00:00+00', '2080-03-30 03:00:00+00', false, false, '2027-01-02 13:35:24.528+00', 'updated', NULL, '2027-01-02 13:35:24.536+00', 'ada', '2027-01-02 13:35:24.542+00', NULL, NULL, NULL, 'refuse', false, '{"skip": ["2080-03-29T01:00:00Z"], "count": 6, "every": "1d"}', '2080-03-25 01:00:00+00', NULL, NULL),
	(21, 1, 'nodes', 'by_rule', 'ada', '2080-03-25 08:00:00+00', '2080-03-25 10:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 08:00:00+00', '2080-04-08 09:00:00+00', false, false, '2027-01-02 13:35:24.546+00', 'booked', NULL, '2027-01-02 13:35:24.546+00', 'ada', '2027-01-02 13:35:24.744+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYDAY=MO,WE,SU", "until": "2080-04-09T00:00:00Z", "time_zone": "Europe/Berlin"}', '2080-03-25 08:00:00+00', NULL, NULL),
	(21, 2, 'nodes', 'by_rule', 'ada', '2080-03-25 08:00:00+00', '2080-03-25 10:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 08:00:00+00', '2080-04-08 09:00:00+00', false, false, '2027-01-02 13:35:24.546+00', 'updated', NULL, '2027-01-02 13:35:24.744+00', 'ada', '2027-01-02 13:35:24.751+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYDAY=MO,WE,SU", "skip": ["2080-04-03T07:00:00Z"], "until": "2080-04-09T00:00:00Z", "time_zone": "Europe/Berlin"}', '2080-03-25 08:00:00+00', NULL, NULL),
	(20, 3, 'nodes', 'by_period', 'ada', '2080-03-25 01:00:00+00', '2080-03-25 03:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 01:00:00+00', '2080-04-06 03:00:00+00', false, false, '2027-01-02 13:35:24.528+00', 'updated', NULL, '2027-01-02 13:35:24.542+00', 'ada', '2027-01-02 13:35:24.758+00', NULL, NULL, NULL, 'refuse', false, '{"move": {"2080-03-30T01:00:00Z": {"deadline": "2080-04-06T03:00:00Z", "earliest_start": "2080-04-06T01:00:00Z"}}, "skip": ["2080-03-29T01:00:00Z"], "count": 6, "every": "1d"}', '2080-03-25 01:00:00+00', NULL, NULL),
	(22, 1, 'nodes', 'open-ended', 'bob', '2080-03-25 15:00:00+00', '2080-03-25 16:00:00+00', 'all', 'earliest', false, 0, '2080-06-28 15:00:00+00', '9999-12-31 23:59:59.999+00', false, false, '2027-01-02 13:35:24.764+00', 'booked', NULL, '2027-01-02 13:35:24.764+00', 'bob', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=YEARLY;BYMONTH=6;BYDAY=-1FR"}', '2080-06-28 15:00:00+00', NULL, NULL),
	(23, 1, 'nodes', NULL, 'bob', '2080-03-25 17:00:00+00', '2080-03-25 18:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 17:00:00+00', '2080-03-30 18:00:00+00', false, false, '2027-01-02 13:35:24.775+00', 'booked', NULL, '2027-01-02 13:35:24.775+00', 'bob', '2027-01-02 13:35:24.78+00', NULL, NULL, NULL, 'refuse', false, '{"count": 6, "every": "1d"}', '2080-03-25 17:00:00+00', NULL, NULL),
	(23, 2, 'nodes', NULL, 'bob', '2080-03-25 17:00:00+00', '2080-03-25 18:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 17:00:00+00', '2080-03-25 18:00:00+00', true, false, '2027-01-02 13:35:24.775+00', 'cancelled', NULL, '2027-01-02 13:35:24.78+00', 'admin', NULL, NULL, NULL, NULL, 'refuse', false, '{"count": 6, "every": "1d"}', '2080-03-25 17:00:00+00', NULL, NULL),
	(24, 1, 'nodes', NULL, 'bob', '2080-03-25 01:00:00+00', '2080-03-25 02:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 01:00:00+00', '2080-03-25 02:00:00+00', false, false, '2027-01-02 13:35:24.784+00', 'booked', 'no room for 8 containers of gpu=1 for 1h at the same time in each occurrence, as from 2080-03-25T01:00:00Z to 2080-03-25T02:00:00Z', '2027-01-02 13:35:24.784+00', 'bob', NULL, NULL, NULL, NULL, 'wait', true, '{"count": 6, "every": "1d"}', NULL, NULL, NULL),
	(25, 1, 'nodes', NULL, 'bob', '2080-03-25 20:00:00+00', '2080-03-25 21:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 20:00:00+00', '2080-03-25 21:00:00+00', false, false, '2027-01-02 13:35:24.79+00', 'booked', NULL, '2027-01-02 13:35:24.79+00', 'bob', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(20, 4, 'nodes', 'by_period', 'ada', '2080-03-25 01:00:00+00', '2080-03-25 03:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 01:00:00+00', '2080-04-06 02:30:00+00', false, false, '2027-01-02 13:35:24.528+00', 'updated', NULL, '2027-01-02 13:35:24.758+00', 'ada', '2027-01-02 13:35:24.795+00', NULL, NULL, NULL, 'refuse', false, '{"move": {"2080-03-30T01:00:00Z": {"deadline": "2080-04-06T03:00:00Z", "earliest_start": "2080-04-06T01:00:00Z"}}, "skip": ["2080-03-29T01:00:00Z"], "count": 6, "every": "1d"}', '2080-03-25 01:00:00+00', NULL, NULL),
	(21, 3, 'nodes', 'by_rule', 'ada', '2080-03-25 08:00:00+00', '2080-03-25 10:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 08:00:00+00', '2080-04-08 09:00:00+00', false, false, '2027-01-02 13:35:24.546+00', 'updated', NULL, '2027-01-02 13:35:24.751+00', 'ada', '2027-01-02 13:35:24.795+00', NULL, NULL, NULL, 'refuse', false, '{"move": {"2080-04-07T07:00:00Z": {"deadline": "2080-04-06T10:00:00Z", "earliest_start": "2080-04-06T08:00:00Z"}}, "rule": "FREQ=WEEKLY;BYDAY=MO,WE,SU", "skip": ["2080-04-03T07:00:00Z"], "until": "2080-04-09T00:00:00Z", "time_zone": "Europe/Berlin"}', '2080-03-25 08:00:00+00', NULL, NULL),
	(20, 5, 'nodes', 'by_period', 'ada', '2080-03-25 01:00:00+00', '2080-03-25 03:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 01:00:00+00', '2080-04-06 02:30:00+00', false, true, '2027-01-02 13:35:24.528+00', 'at_risk', 'occurrence 2080-03-27T01:00:00Z: the plan no longer has room for it', '2027-01-02 13:35:24.795+00', 'admin', NULL, NULL, NULL, NULL, 'refuse', false, '{"move": {"2080-03-30T01:00:00Z": {"deadline": "2080-04-06T03:00:00Z", "earliest_start": "2080-04-06T01:00:00Z"}}, "skip": ["2080-03-29T01:00:00Z"], "count": 6, "every": "1d"}', '2080-03-25 01:00:00+00', NULL, NULL),
	(21, 4, 'nodes', 'by_rule', 'ada', '2080-03-25 08:00:00+00', '2080-03-25 10:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 08:00:00+00', '2080-04-08 09:00:00+00', false, true, '2027-01-02 13:35:24.546+00', 'at_risk', 'occurrence 2080-03-27T08:00:00Z: the plan no longer has room for it', '2027-01-02 13:35:24.795+00', 'admin', NULL, NULL, NULL, NULL, 'refuse', false, '{"move": {"2080-04-07T07:00:00Z": {"deadline": "2080-04-06T10:00:00Z", "earliest_start": "2080-04-06T08:00:00Z"}}, "rule": "FREQ=WEEKLY;BYDAY=MO,WE,SU", "skip": ["2080-04-03T07:00:00Z"], "until": "2080-04-09T00:00:00Z", "time_zone": "Europe/Berlin"}', '2080-03-25 08:00:00+00', NULL, NULL),
	(26, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-29 08:00:00+00', '2080-04-19 08:00:00+00', false, false, '2027-01-02 13:35:24.811+00', 'booked', NULL, '2027-01-02 13:35:24.811+00', 'ada', '2027-01-02 13:35:24.819+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYDAY=MO-FR", "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-29 08:00:00+00', NULL, NULL),
	(26, 2, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-29 08:00:00+00', '2080-04-19 08:00:00+00', false, false, '2027-01-02 13:35:24.811+00', 'updated', NULL, '2027-01-02 13:35:24.819+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYDAY=MO-FR", "skip": ["2080-04-05T07:00:00Z"], "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-29 08:00:00+00', NULL, NULL),
	(27, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-04-16 08:00:00+00', false, false, '2027-01-02 13:35:24.825+00', 'booked', NULL, '2027-01-02 13:35:24.825+00', 'ada', '2027-01-02 13:35:24.834+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYDAY=MO TU", "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(27, 2, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-04-16 08:00:00+00', false, false, '2027-01-02 13:35:24.825+00', 'updated', NULL, '2027-01-02 13:35:24.834+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYDAY=MO TU", "skip": ["2080-04-02T07:00:00Z"], "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(28, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-03-29 09:00:00+00', false, false, '2027-01-02 13:35:24.84+00', 'booked', NULL, '2027-01-02 13:35:24.84+00', 'ada', '2027-01-02 13:35:24.848+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYDAY=2MO", "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(28, 2, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-03-29 09:00:00+00', false, false, '2027-01-02 13:35:24.84+00', 'updated', NULL, '2027-01-02 13:35:24.848+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYDAY=2MO", "skip": ["2080-03-27T08:00:00Z"], "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(29, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-27 08:00:00+00', '2080-04-17 08:00:00+00', false, false, '2027-01-02 13:35:24.853+00', 'booked', NULL, '2027-01-02 13:35:24.853+00', 'ada', '2027-01-02 13:35:24.863+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYDAY=2MO,WE", "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-27 08:00:00+00', NULL, NULL),
	(29, 2, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-27 08:00:00+00', '2080-04-17 08:00:00+00', false, false, '2027-01-02 13:35:24.853+00', 'updated', NULL, '2027-01-02 13:35:24.863+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYDAY=2MO,WE", "skip": ["2080-04-03T07:00:00Z"], "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-27 08:00:00+00', NULL, NULL),
	(30, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-03-29 09:00:00+00', false, false, '2027-01-02 13:35:24.868+00', 'booked', NULL, '2027-01-02 13:35:24.868+00', 'ada', '2027-01-02 13:35:24.877+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=DAILY;BYDAY=-1FR", "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(30, 2, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-03-29 09:00:00+00', false, false, '2027-01-02 13:35:24.868+00', 'updated', NULL, '2027-01-02 13:35:24.877+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=DAILY;BYDAY=-1FR", "skip": ["2080-03-27T08:00:00Z"], "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(31, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-04-05 07:00:00+00', '2080-07-05 08:00:00+00', false, false, '2027-01-02 13:35:24.881+00', 'booked', NULL, '2027-01-02 13:35:24.881+00', 'ada', '2027-01-02 13:35:24.888+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=MONTHLY;BYDAY=FR,1FR,1MO", "count": 4, "time_zone": "Europe/Berlin"}', '2080-04-05 07:00:00+00', NULL, NULL),
	(31, 2, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-04-05 07:00:00+00', '2080-07-05 08:00:00+00', false, false, '2027-01-02 13:35:24.881+00', 'updated', NULL, '2027-01-02 13:35:24.888+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=MONTHLY;BYDAY=FR,1FR,1MO", "skip": ["2080-05-03T07:00:00Z"], "count": 4, "time_zone": "Europe/Berlin"}', '2080-04-05 07:00:00+00', NULL, NULL),
	(32, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-27 08:00:00+00', '2080-04-03 08:00:00+00', false, false, '2027-01-02 13:35:24.894+00', 'booked', NULL, '2027-01-02 13:35:24.894+00', 'ada', '2027-01-02 13:35:24.901+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "rrule:freq=weekly;byweekday=mo, we,0fr;", "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-27 08:00:00+00', NULL, NULL),
	(32, 2, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-27 08:00:00+00', '2080-04-03 08:00:00+00', false, false, '2027-01-02 13:35:24.894+00', 'updated', NULL, '2027-01-02 13:35:24.901+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "rrule:freq=weekly;byweekday=mo, we,0fr;", "skip": ["2080-03-29T08:00:00Z"], "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-27 08:00:00+00', NULL, NULL),
	(33, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-04-01 08:00:00+00', false, false, '2027-01-02 13:35:24.908+00', 'booked', NULL, '2027-01-02 13:35:24.908+00', 'ada', '2027-01-02 13:35:24.916+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "EXRULE:FREQ=DAILY;INTERVAL=+02;BYMONTH=;BYMONTHDAY=0;BYHOUR=009", "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(33, 2, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-04-01 08:00:00+00', false, false, '2027-01-02 13:35:24.908+00', 'updated', NULL, '2027-01-02 13:35:24.916+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "EXRULE:FREQ=DAILY;INTERVAL=+02;BYMONTH=;BYMONTHDAY=0;BYHOUR=009", "skip": ["2080-03-28T08:00:00Z"], "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(34, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-04-16 08:00:00+00', false, false, '2027-01-02 13:35:24.922+00', 'booked', NULL, '2027-01-02 13:35:24.922+00', 'ada', '2027-01-02 13:35:24.93+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYSETPOS=1", "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(34, 2, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-04-16 08:00:00+00', false, false, '2027-01-02 13:35:24.922+00', 'updated', NULL, '2027-01-02 13:35:24.93+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYSETPOS=1", "skip": ["2080-04-02T07:00:00Z"], "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(35, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-03-28 09:00:00+00', false, false, '2027-01-02 13:35:24.935+00', 'booked', NULL, '2027-01-02 13:35:24.935+00', 'ada', '2027-01-02 13:35:24.943+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=DAILY;COUNT=3;UNTIL=20800401", "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(35, 2, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-03-28 09:00:00+00', false, false, '2027-01-02 13:35:24.935+00', 'updated', NULL, '2027-01-02 13:35:24.943+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=DAILY;COUNT=3;UNTIL=20800401", "skip": ["2080-03-27T08:00:00Z"], "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(36, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-03-27 09:00:00+00', false, false, '2027-01-02 13:35:24.947+00', 'booked', NULL, '2027-01-02 13:35:24.947+00', 'ada', '2027-01-02 13:35:24.957+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=DAILY;COUNT=30;UNTIL=20800327", "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(36, 2, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', false, false, '2027-01-02 13:35:24.947+00', 'updated', NULL, '2027-01-02 13:35:24.957+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=DAILY;COUNT=30;UNTIL=20800327", "skip": ["2080-03-27T08:00:00Z"], "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(37, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-04-15 08:00:00+00', false, false, '2027-01-02 13:35:24.962+00', 'booked', NULL, '2027-01-02 13:35:24.962+00', 'ada', '2027-01-02 13:35:24.971+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1", "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(37, 2, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-04-15 08:00:00+00', false, false, '2027-01-02 13:35:24.962+00', 'updated', NULL, '2027-01-02 13:35:24.971+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1", "skip": ["2080-04-01T07:00:00Z"], "count": 4, "time_zone": "Europe/Berlin"}', '2080-03-26 08:00:00+00', NULL, NULL),
	(38, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-05-13 07:00:00+00', '2083-05-17 08:00:00+00', false, false, '2027-01-02 13:35:24.976+00', 'booked', NULL, '2027-01-02 13:35:24.976+00', 'ada', '2027-01-02 13:35:24.995+00', NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=YEARLY;BYWEEKNO=20,21;BYDAY=20MO", "count": 4, "time_zone": "Europe/Berlin"}', '2080-05-13 07:00:00+00', NULL, NULL),
	(38, 2, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-05-13 07:00:00+00', '2083-05-17 08:00:00+00', false, false, '2027-01-02 13:35:24.976+00', 'updated', NULL, '2027-01-02 13:35:24.995+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, '{"rule": "FREQ=YEARLY;BYWEEKNO=20,21;BYDAY=20MO", "skip": ["2081-05-19T07:00:00Z"], "count": 4, "time_zone": "Europe/Berlin"}', '2080-05-13 07:00:00+00', NULL, NULL),
	(39, 1, 'rules', NULL, 'ada', '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', 'all', 'earliest', false, 0, '2080-03-26 08:00:00+00', '2080-03-26 09:00:00+00', false, false, '2027-01-02 13:35:25.001+00', 'booked', 'no room for 100 containers of gpu=1 for 1h at the same time in each occurrence, as from 2080-03-29T08:00:00Z to 2080-03-29T09:00:00Z', '2027-01-02 13:35:25.001+00', 'ada', NULL, NULL, NULL, NULL, 'wait', true, '{"rule": "FREQ=WEEKLY;BYDAY=MO-FR", "count": 2, "time_zone": "Europe/Berlin"}', NULL, NULL, NULL),
	(40, 1, 'pods', NULL, 'ada', '2080-03-25 00:00:00+00', '2080-03-25 01:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 00:00:00+00', '2080-03-25 01:00:00+00', false, false, '2027-01-02 13:35:25.178+00', 'booked', NULL, '2027-01-02 13:35:25.178+00', 'ada', '2027-01-02 13:35:25.183+00', NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, 'team'),
	(40, 2, 'pods', NULL, 'ada', '2080-03-25 00:00:00+00', '2080-03-25 01:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 00:00:00+00', '2080-03-25 01:00:00+00', true, false, '2027-01-02 13:35:25.178+00', 'cancelled', 'its plan was removed', '2027-01-02 13:35:25.183+00', 'admin', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, 'team'),
	(41, 1, 'shared', NULL, 'ada', '2080-03-25 00:00:00+00', '2080-03-25 01:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 00:00:00+00', '2080-03-25 01:00:00+00', false, false, '2027-01-02 13:35:25.327+00', 'booked', NULL, '2027-01-02 13:35:25.327+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(42, 1, 'cluster', 'running', 'ada', '2027-01-02 13:35:25.433+00', '2126-12-09 13:35:25.433+00', 'all', 'earliest', false, 0, '2027-01-02 13:35:26.433+00', '2081-10-05 13:35:26.433+00', false, false, '2027-01-02 13:35:25.433+00', 'booked', NULL, '2027-01-02 13:35:25.433+00', 'ada', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL),
	(43, 1, 'cluster', NULL, 'bob', '2080-03-25 00:00:00+00', '2080-03-25 01:00:00+00', 'all', 'earliest', false, 0, '2080-03-25 00:00:00+00', '2080-03-25 01:00:00+00', false, false, '2027-01-02 13:35:26.48+00', 'booked', NULL, '2027-01-02 13:35:26.48+00', 'bob', NULL, NULL, NULL, NULL, 'refuse', false, NULL, NULL, NULL, NULL);

INSERT INTO public.runs VALUES
	('pod-1', 'team', 'notebook', 'pods', 'k1', NULL, '{"gpu": 1}', '2027-01-02 13:35:25.106+00', '2027-01-02 13:35:25.186+00', 'exited');

INSERT INTO public.sign_ins VALUES
	('\x845903e6cf9b6a475a0bf59cb10594680d89aff5b69ec4d8d0c45b37a1637c32', false, '\x10d91eb2920bf2085c7ca7e2512229ee594cb03a4f6dd8b1993a1232dbb0b7ab6ae4e7459e34bf8bfe4e8acfcb1a222d614090a33139b27cebe4a25c687c2d40d7c21443f7e5dc26bda045ff19849b03451fcc', '2027-01-16 13:35:20.856+00'),
	('\xb921d0bf3f9f8af02d5a6c4aaa4c41a608b5811d32515f34188341fe78b28ed6', true, '\xd5366605efbec2830b44016d32916d4dd6abe900569ebd3f3bae92fc362c4e982a7312202c8a515218f96be16aafd642b2a0b890e351596ab3db4c3cab7d614b23cbbff6a5b5c69b16eddd733aae0e32983354', '2027-01-02 13:40:20.865+00');

INSERT INTO public.stages VALUES
	(1, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(2, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(3, 1, 0, '{"gpu": 1}', 1, 1, '00:00:01.5', NULL, false),
	(4, 1, 0, '{"gpu": 1}', 8, 8, '00:00:01', NULL, false),
	(3, 2, 0, '{"gpu": 1}', 1, 1, '00:00:01.5', NULL, false),
	(2, 2, 0, '{"gpu": 2}', 1, 1, '00:00:02', NULL, false),
	(4, 2, 0, '{"gpu": 1}', 8, 8, '00:00:01', NULL, false),
	(1, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(5, 1, 0, '{"cpu": 0.5, "gpu": 1}', 2, 2, '02:00:00', NULL, false),
	(5, 2, 0, '{"cpu": 0.5, "gpu": 1}', 3, 3, '02:00:00', NULL, false),
	(5, 3, 0, '{"cpu": 0.5, "gpu": 1}', 3, 3, '02:30:00', NULL, false),
	(6, 1, 0, '{"cpu": 0.5, "gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(6, 2, 0, '{"cpu": 0.5, "gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(7, 1, 0, '{"cpu": 0.5, "gpu": 1}', 4, 2, '01:00:00', NULL, false),
	(7, 1, 1, '{"cpu": 0.5, "memory": 1073741824}', 1, 1, '02:00:00', NULL, false),
	(8, 1, 0, '{"cpu": 0.5, "gpu": 1}', 4, 2, '01:00:00', NULL, false),
	(8, 1, 1, '{"cpu": 0.5, "memory": 1073741824}', 1, 1, '02:00:00', NULL, false),
	(9, 1, 0, '{"cpu": 0.5, "gpu": 1}', 4, 2, '01:00:00', NULL, false),
	(9, 1, 1, '{"cpu": 0.5, "memory": 1073741824}', 1, 1, '02:00:00', NULL, false),
	(10, 1, 0, '{"cpu": 0.5, "gpu": 1}', 4, 2, '01:00:00', NULL, false),
	(10, 1, 1, '{"cpu": 0.5, "memory": 1073741824}', 1, 1, '02:00:00', NULL, false),
	(11, 1, 0, '{"cpu": 0.5, "gpu": 1}', 8, 8, '01:00:00', NULL, false),
	(11, 2, 0, '{"cpu": 0.5, "gpu": 1}', 8, 8, '01:00:00', NULL, false),
	(12, 1, 0, '{"cpu": 0.5, "gpu": 1}', 4, 4, '01:00:00', NULL, false),
	(13, 1, 0, '{"cpu": 0.5, "gpu": 1}', 8, 8, '02:00:00', NULL, false),
	(14, 1, 0, '{"cpu": 0.5, "gpu": 1}', 4, 4, '02:00:00', NULL, false),
	(15, 1, 0, '{"cpu": 0.5, "gpu": 1}', 8, 8, '02:00:00', NULL, false),
	(16, 1, 0, '{"cpu": 0.5, "gpu": 1}', 4, 4, '02:00:00', NULL, false),
	(15, 2, 0, '{"cpu": 0.5, "gpu": 1}', 8, 8, '02:00:00', NULL, false),
	(16, 2, 0, '{"cpu": 0.5, "gpu": 1}', 4, 4, '02:00:00', NULL, false),
	(17, 1, 0, '{"cpu": 0.5, "gpu": 1}', 8, 8, '02:00:00', NULL, false),
	(17, 2, 0, '{"cpu": 0.5, "gpu": 1}', 8, 8, '02:00:00', NULL, false),
	(18, 1, 0, '{"cpu": 0.5, "gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(19, 1, 0, '{"cpu": 1, "memory": 1073741824}', 2, 2, '01:00:00', NULL, false),
	(20, 1, 0, '{"gpu": 1}', 4, 4, '02:00:00', NULL, false),
	(20, 2, 0, '{"gpu": 1}', 4, 4, '02:00:00', NULL, false),
	(20, 3, 0, '{"gpu": 1}', 4, 4, '02:00:00', NULL, false),
	(21, 1, 0, '{"gpu": 1}', 4, 4, '02:00:00', NULL, false),
	(21, 2, 0, '{"gpu": 1}', 4, 4, '02:00:00', NULL, false),
	(21, 3, 0, '{"gpu": 1}', 4, 4, '02:00:00', NULL, false),
	(20, 4, 0, '{"gpu": 1}', 4, 4, '01:30:00', NULL, false),
	(22, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(23, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(23, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(24, 1, 0, '{"gpu": 1}', 8, 8, '01:00:00', NULL, false),
	(25, 1, 0, '{"gpu": 1}', 6, 6, '01:00:00', '{"model": "a100"}', true),
	(20, 5, 0, '{"gpu": 1}', 4, 4, '01:30:00', NULL, false),
	(21, 4, 0, '{"gpu": 1}', 4, 4, '02:00:00', NULL, false),
	(26, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(26, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(27, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(27, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(28, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(28, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(29, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(29, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(30, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(30, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(31, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(31, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(32, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(32, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(33, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(33, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(34, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(34, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(35, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(35, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(36, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(36, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(37, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(37, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(38, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(38, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(39, 1, 0, '{"gpu": 1}', 100, 100, '01:00:00', NULL, false),
	(40, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(40, 2, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false),
	(41, 1, 0, '{"cpu": 1}', 2, 2, '01:00:00', NULL, false),
	(42, 1, 0, '{"gpu": 1}', 1, 1, '480000:00:00', NULL, false),
	(43, 1, 0, '{"gpu": 1}', 1, 1, '01:00:00', NULL, false);

INSERT INTO public.tokens VALUES
	(1, '\x4bb3eef0c2c5609f1a367d2ea550e3870a90e356c0b54eddf275e466795f31ee', 'admin', 'admin', 'the admin-token file', '2027-01-02 13:35:19.528+00', NULL, NULL),
	(2, '\x7e6902b3a0bb17dd8fcc9e0fdb3ab8753c8419ee93bb23a119804b09715b66ee', 'ada', 'user', 'laptop', '2027-01-02 13:35:20.82+00', NULL, NULL),
	(3, '\x4590f3e58b8f80ad7fff27d7dd5715ef7e6bb1853cb2eb68b4b9452ee97c2318', 'bob', 'user', NULL, '2027-01-02 13:35:20.827+00', '2080-03-25 00:00:00+00', NULL),
	(4, '\x4d3a66f972ee46e5939df07d1beec2f95eec8e1b64558f3952ff6192522774f8', 'cy', 'user', NULL, '2027-01-02 13:35:20.829+00', NULL, '2027-01-02 13:35:20.832+00'),
	(5, '\x1411781a85fe95b49392982885761a7f238faee05cd2596c19d525b1acfb2efb', 'ada', 'user', 'script', '2027-01-02 13:35:20.859+00', NULL, NULL),
	(6, '\x57b75b5d2d37fc2ecba58d53347f9b4d31e6fb7a6ee71ef9b1e760356044bd4c', 'cy', 'user', NULL, '2027-01-02 13:35:20.861+00', '2027-01-02 13:35:21.861+00', NULL),
	(7, '\x8b4cb4636ebe1e9811d8b493fc0a186b5452c3fa2e7ab08c020dcfedd50712d3', 'w1', 'node', NULL, '2027-01-02 13:35:20.863+00', NULL, NULL);

INSERT INTO public.webhooks OVERRIDING SYSTEM VALUE VALUES
	(2, '$RECEIVER/bookings', '\x4ead4bb974813fff251e8ffc4fd7c0301a4e5eae5fc5c76c7e2676836f11142b', '{reservation}', 'total', 161, NULL),
	(1, '$RECEIVER/failing', '\xf2beece0e39d5444c30f6065e93e979d17e07ca814131da07ff3c453f493f987', '{group}', NULL, 159, 'the answer was 500 Internal Server Error');

SELECT pg_catalog.setval('public.groups_id_seq', 4, true);

SELECT pg_catalog.setval('public.output_serial_seq', 2, true);

SELECT pg_catalog.setval('public.webhooks_id_seq', 2, true);

ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (user_name);

ALTER TABLE ONLY public.allocations
    ADD CONSTRAINT allocations_pkey PRIMARY KEY (reservation, version, "position");

ALTER TABLE ONLY public.applications
    ADD CONSTRAINT applications_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (application, number);

ALTER TABLE ONLY public.capacity_changes
    ADD CONSTRAINT capacity_changes_pkey PRIMARY KEY (plan, version, "position");

ALTER TABLE ONLY public.containers
    ADD CONSTRAINT containers_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (reservation, at);

ALTER TABLE ONLY public.epoch
    ADD CONSTRAINT epoch_pkey PRIMARY KEY (is_the_row);

ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.expansions
    ADD CONSTRAINT expansions_pkey PRIMARY KEY (reservation, version);

ALTER TABLE ONLY public.groups
    ADD CONSTRAINT groups_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.occurrences
    ADD CONSTRAINT occurrences_pkey PRIMARY KEY (reservation, version, occurrence, "position");

ALTER TABLE ONLY public.output
    ADD CONSTRAINT output_pkey PRIMARY KEY (container, "position");

ALTER TABLE ONLY public.own_login
    ADD CONSTRAINT own_login_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.plan_nodes
    ADD CONSTRAINT plan_nodes_pkey PRIMARY KEY (plan, version, "position");

ALTER TABLE ONLY public.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (name, version);

ALTER TABLE ONLY public.refusals
    ADD CONSTRAINT refusals_pkey PRIMARY KEY (event);

ALTER TABLE ONLY public.reservations
    ADD CONSTRAINT reservations_pkey PRIMARY KEY (id, version);

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (occupant, started_at);

ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT sign_ins_pkey PRIMARY KEY (hash);

ALTER TABLE ONLY public.stages
    ADD CONSTRAINT stages_pkey PRIMARY KEY (reservation, version, stage);

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);

CREATE INDEX applications_by_owner ON public.applications USING btree (owner, id);

CREATE INDEX applications_by_time ON public.applications USING btree (submitted_at);

CREATE INDEX applications_live ON public.applications USING btree (id) WHERE (ended_at IS NULL);

CREATE INDEX containers_by_application ON public.containers USING btree (application, id);

CREATE INDEX containers_by_length ON public.containers USING btree (public.length_class((ended_at - granted_at)), granted_at);

CREATE INDEX containers_live ON public.containers USING btree (id) WHERE (ended_at IS NULL);

CREATE INDEX events_by_reservation ON public.events USING btree (reservation) WHERE (reservation IS NOT NULL);

CREATE UNIQUE INDEX groups_current ON public.groups USING btree (name) WHERE (superseded_at IS NULL);

CREATE INDEX occurrences_by_end ON public.occurrences USING btree (reservation, version, ends_at);

CREATE INDEX output_by_application ON public.output USING btree (application, serial);

CREATE UNIQUE INDEX queues_current ON public.queues USING btree (path) WHERE (superseded_at IS NULL);

CREATE INDEX refusals_by_time ON public.refusals USING btree (at);

CREATE INDEX reservations_by_length ON public.reservations USING btree (public.length_class((ends_at - starts_at)), starts_at) WHERE (superseded_at IS NULL);

CREATE INDEX reservations_by_owner ON public.reservations USING btree (owner, id) WHERE (superseded_at IS NULL);

CREATE INDEX reservations_by_time ON public.reservations USING btree (ends_at, starts_at) WHERE (superseded_at IS NULL);

CREATE INDEX reservations_that_recur ON public.reservations USING btree (id, version) WHERE (recurrence IS NOT NULL);

CREATE INDEX reservations_waiting ON public.reservations USING btree (plan) WHERE ((superseded_at IS NULL) AND waiting AND (NOT cancelled));

CREATE INDEX reservations_with_keys ON public.reservations USING btree (recorded_at) WHERE (idempotency_key IS NOT NULL);

CREATE INDEX runs_by_length ON public.runs USING btree (public.length_class((ended_at - started_at)), started_at);

CREATE INDEX runs_live ON public.runs USING btree (occupant) WHERE (ended_at IS NULL);

CREATE INDEX sign_ins_by_expiry ON public.sign_ins USING btree (expires_at);

ALTER TABLE ONLY public.capacity_changes
    ADD CONSTRAINT capacity_changes_plan_version_fkey FOREIGN KEY (plan, version) REFERENCES public.plans(name, version);

ALTER TABLE ONLY public.plan_nodes
    ADD CONSTRAINT plan_nodes_plan_version_fkey FOREIGN KEY (plan, version) REFERENCES public.plans(name, version);
