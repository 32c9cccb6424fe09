-- What only reports and webhooks need.

-- Finds what overlaps an interval without reading all that came later: things are indexed by
-- their class of length and their start, and each class bounds how far back a start can lie.
create function length_class(length interval) returns integer language sql immutable return case
    when length <= '1 hour' then 0 when length <= '8 hours' then 1 when length <= '48 hours' then 2
    when length <= '336 hours' then 3 when length <= '2400 hours' then 4 else 5
end;
create view length_classes (class, longest) as values
    (0, interval '1 hour'), (1, '8 hours'), (2, '48 hours'), (3, '336 hours'), (4, '2400 hours'), (5, '200 years');

create index reservations_by_length on reservations (length_class(ends_at - starts_at), starts_at)
    where superseded_at is null;
create index reservations_that_recur on reservations (id, version) where recurrence is not null;
create index containers_by_length on containers (length_class(ended_at - granted_at), granted_at);
create index applications_by_time on applications (submitted_at);
create index refusals_by_time on refusals (at);

-- The versions of series, written out by occurrence. Only the server can read their rules.
create table occurrences (
    reservation bigint,
    version integer,
    occurrence timestamptz,
    position integer,
    stage smallint not null,
    starts_at timestamptz not null,
    ends_at timestamptz not null,
    containers integer not null,
    node text,
    resources jsonb,
    at_risk boolean not null,
    primary key (reservation, version, occurrence, position)
);
create index occurrences_by_end on occurrences (reservation, version, ends_at);
create table expansions (
    reservation bigint,
    version integer,
    until timestamptz not null,
    primary key (reservation, version)
);

-- From each instant to the next: how much of its entitlement a reservation's applications wanted, and had.
create table deliveries (
    reservation bigint,
    at timestamptz,
    asked jsonb not null,
    delivered jsonb not null,
    primary key (reservation, at)
);

create table webhooks (
    id bigint generated always as identity primary key,
    url text not null,
    secret bytea not null,
    kinds text[] not null,
    plan text,
    -- Every event up to this one has been delivered, or was not for it.
    delivered_until bigint not null,
    last_error text
);

-- The login that `earmark sql` uses. It can read less than whoever can read this.
create table own_login (name text primary key, password text not null);

create view placements as
select p.reservation, p.version, p.occurrence, p.stage, p.starts_at, p.ends_at, p.containers, p.node, p.at_risk,
    coalesce(p.resources, (
        select resources from stages s where (s.reservation, s.version, s.stage) = (p.reservation, p.version, p.stage)
    )) as size
from (
    select reservation, version, null::timestamptz as occurrence, stage, a.starts_at, a.ends_at, containers, node, resources, r.at_risk
    from allocations a join reservations r using (version) where r.id = a.reservation and r.recurrence is null
    union all
    select reservation, version, occurrence, stage, starts_at, ends_at, containers, node, resources, at_risk from occurrences
) p;

create function hours(starts_at timestamptz, ends_at timestamptz) returns numeric language sql immutable
return greatest(extract(epoch from ends_at - starts_at), 0) / 3600;

create function reservations_during(since timestamptz, until timestamptz) returns setof reservations language sql stable as $$
    select r.* from length_classes c, lateral (
        select * from reservations
        where superseded_at is null and length_class(ends_at - starts_at) = c.class
            and starts_at >= greatest(since, '1970-01-01') - c.longest and starts_at < until and ends_at > since
        offset 0
    ) r
$$;

create function containers_during(since timestamptz, until timestamptz) returns setof containers language sql stable as $$
    select k.* from length_classes c, lateral (
        select * from containers
        where length_class(ended_at - granted_at) = c.class
            and granted_at >= greatest(since, '1970-01-01') - c.longest and granted_at < until
            and (ended_at is null or ended_at > since)
        offset 0
    ) k
$$;

-- One plan's capacity over time. Changes act on a node, whose capacity never goes below zero.
create function capacity_during(of_plan text, since timestamptz, until timestamptz)
returns table (starts_at timestamptz, ends_at timestamptz, resource text, amount numeric) language sql stable as $$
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

-- What has run on the nodes of plans that another scheduler delivers.
create table runs (
    occupant text,
    namespace text not null,
    name text not null,
    plan text not null,
    node text not null,
    reservation bigint,
    resources jsonb not null,
    started_at timestamptz,
    ended_at timestamptz,
    ending text,
    primary key (occupant, started_at)
);
create index runs_by_length on runs (length_class(ended_at - started_at), started_at);
create index runs_live on runs (occupant) where ended_at is null;

create function runs_during(since timestamptz, until timestamptz) returns setof runs language sql stable as $$
    select r.* from length_classes c, lateral (
        select * from runs
        where length_class(ended_at - started_at) = c.class
            and started_at >= greatest(since, '1970-01-01') - c.longest and started_at < until
            and (ended_at is null or ended_at > since)
        offset 0
    ) r
$$;
