-- Nothing is deleted: a change adds a version, and marks the one before it as superseded.
-- Resources are JSON objects of cores, bytes and counts. The tables that every booking writes
-- have no foreign keys, which would cost a third of the rate; one statement writes all their rows.

-- Each server that takes the lead raises this, and each of its commits checks it.
create table epoch (
    is_the_row boolean primary key default true check (is_the_row),
    epoch bigint not null
);
insert into epoch (epoch) values (0);

-- Numbered without gaps, in the order of commit.
create table events (
    id bigint primary key,
    at timestamptz not null,
    kind text not null,
    actor text not null,
    plan text,
    reservation bigint,
    -- The queue, group, token or refused owner that it is about.
    subject text
);
create index events_by_reservation on events (reservation) where reservation is not null;

create table tokens (
    id bigint primary key,
    hash bytea not null unique,
    user_name text not null,
    role text not null,
    name text,
    created_at timestamptz not null,
    expires_at timestamptz,
    revoked_at timestamptz
);

create table groups (
    id bigint generated always as identity primary key,
    name text not null,
    members text[] not null,
    recorded_at timestamptz not null,
    recorded_by text not null,
    superseded_at timestamptz
);
create unique index groups_current on groups (name) where superseded_at is null;

create table queues (
    path text not null,
    guarantee jsonb,
    maximum jsonb,
    weight integer not null,
    policy text not null,
    state text not null,
    user_limit jsonb,
    max_applications integer,
    max_running integer,
    max_running_per_user integer,
    max_priority integer,
    driver_share text,
    locality_delay interval,
    grace interval,
    preemptible boolean not null,
    constraints jsonb,
    submit jsonb,
    administer jsonb,
    recorded_at timestamptz not null,
    recorded_by text not null,
    superseded_at timestamptz
);
create unique index queues_current on queues (path) where superseded_at is null;

-- A plan whose last version is superseded has been removed.
create table plans (
    name text,
    version integer,
    capacity jsonb,
    follow jsonb,
    target jsonb not null,
    at_end text not null,
    horizon interval not null,
    grace interval not null,
    "freeze" interval not null,
    idle interval,
    granularity interval,
    notice interval,
    max_length interval,
    max_priority integer not null,
    container_defaults jsonb,
    quota jsonb,
    rules jsonb,
    access jsonb not null,
    recorded_at timestamptz not null,
    recorded_by text not null,
    superseded_at timestamptz,
    primary key (name, version)
);

create table plan_nodes (
    plan text,
    version integer,
    position integer,
    name text not null,
    capacity jsonb not null,
    rack text,
    labels jsonb,
    primary key (plan, version, position),
    foreign key (plan, version) references plans
);

create table capacity_changes (
    plan text,
    version integer,
    position integer,
    starts_at timestamptz not null,
    ends_at timestamptz,
    node text,
    added jsonb,
    removed jsonb,
    reason text,
    primary key (plan, version, position),
    foreign key (plan, version) references plans
);

create table reservations (
    id bigint,
    version integer,
    plan text collate "C" not null,
    name text,
    owner text collate "C" not null,
    earliest_start timestamptz not null,
    deadline timestamptz not null,
    combine text not null,
    prefer text not null,
    movable boolean not null,
    priority integer not null,
    starts_at timestamptz not null,
    ends_at timestamptz not null,
    cancelled boolean not null,
    at_risk boolean not null,
    accepted_at timestamptz not null,
    change text not null,
    reason text,
    recorded_at timestamptz not null,
    recorded_by text not null,
    superseded_at timestamptz,
    idempotency_key text,
    request_hash bytea,
    shared_with jsonb,
    if_full text not null,
    -- It has had no allocation so far, and `starts_at` and `ends_at` are its window.
    waiting boolean not null,
    recurrence jsonb,
    -- The key of the occurrence whose allocation the later ones repeat.
    pattern_key timestamptz,
    -- The id that a client of YARN's API gave it.
    yarn_id text,
    namespace text,
    primary key (id, version)
);
create index reservations_by_time on reservations (ends_at, starts_at) where superseded_at is null;
create index reservations_by_owner on reservations (owner, id) where superseded_at is null;
create index reservations_waiting on reservations (plan)
    where superseded_at is null and waiting and not cancelled;
create index reservations_with_keys on reservations (recorded_at) where idempotency_key is not null;

create table stages (
    reservation bigint,
    version integer,
    stage smallint,
    resources jsonb not null,
    containers integer not null,
    gang integer not null,
    duration interval not null,
    labels jsonb,
    same_rack boolean not null,
    primary key (reservation, version, stage)
);

create table allocations (
    reservation bigint,
    version integer,
    position integer,
    stage smallint not null,
    starts_at timestamptz not null,
    ends_at timestamptz not null,
    containers integer not null,
    node text,
    -- The size of one container, where it differs from its stage's: it ran before a resize.
    resources jsonb,
    -- For a series: null in the pattern, and else the key of an occurrence that differs from it.
    occurrence timestamptz,
    occurrence_at_risk boolean,
    primary key (reservation, version, position)
);

create table refusals (
    event bigint primary key,
    at timestamptz not null,
    plan text not null,
    owner text not null,
    -- Set if it was an update that was refused.
    reservation bigint,
    code text not null,
    detail text not null,
    request jsonb not null,
    shortfall jsonb not null,
    -- False if the search reached its limit first.
    proved boolean not null
);

-- Whole values, as the server reads them.

create type stage_value as (
    resources jsonb, containers integer, gang integer, duration bigint, labels jsonb,
    same_rack boolean
);
create type placement_value as (
    stage smallint, starts_at timestamptz, ends_at timestamptz, containers integer, node text,
    resources jsonb, occurrence timestamptz, at_risk boolean
);

create view reservation_values as
select r.*,
    array(
        select (
            resources, containers, gang, date_part('epoch', duration) * 1000, labels, same_rack
        )::stage_value
        from stages where (reservation, version) = (r.id, r.version) order by stage
    ) as stages,
    array(
        select (
            stage, starts_at, ends_at, containers, node, resources, occurrence, occurrence_at_risk
        )::placement_value
        from allocations where (reservation, version) = (r.id, r.version) order by position
    ) as allocation
from reservations r;

create view plan_values as
select name, version, recorded_at, superseded_at, jsonb_strip_nulls(
    to_jsonb(p) - '{name, version, recorded_at, recorded_by, superseded_at}'::text[]
    || jsonb_build_object(
        'nodes', (
            select jsonb_agg(to_jsonb(n) - '{plan, version, position}'::text[] order by position)
            from plan_nodes n where (n.plan, n.version) = (p.name, p.version)
        ),
        'capacity_changes', (
            select jsonb_agg(jsonb_build_object(
                'start', starts_at, 'end', ends_at, 'node', node, 'add', added, 'remove', removed,
                'reason', reason
            ) order by position)
            from capacity_changes c where (c.plan, c.version) = (p.name, p.version)
        )
    )
) as settings
from plans p;
