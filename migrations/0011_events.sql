-- The version of the reservation or plan that it made. Its reason and times are that version's.
alter table events add column version integer;

-- Each version has had one event, in order. They are paired from the newest, since the oldest
-- events may have been pruned.
update events e set version = r.version
from (
    select id, reservation, row_number() over (partition by reservation order by id desc) - 1 as later
    from events
    where kind like 'reservation.%' and kind not in ('reservation.starts_soon', 'reservation.ends_soon', 'reservation.idle')
) made, (
    select id, version, change, max(version) over (partition by id) - version as later from reservations
) r
where e.id = made.id and (r.id, r.later) = (made.reservation, made.later) and e.kind = 'reservation.' || r.change;

update events e set version = p.version
from (
    select id, plan, row_number() over (partition by plan order by id desc) as place from events where kind = 'plan.set'
) made, (
    select name, version, row_number() over (partition by name order by version desc) as place from plans
) p
where e.id = made.id and (p.name, p.place) = (made.plan, made.place);

create or replace view reporting.events as
select e.id as event, e.at, e.kind, e.actor, e.plan, e.reservation, e.subject, e.version, new.reason,
    old.starts_at as starts_at_before, nullif(old.ends_at, '9999-12-31 23:59:59.999Z') as ends_at_before,
    case when not new.waiting then new.starts_at end as starts_at,
    case when not new.waiting then nullif(new.ends_at, '9999-12-31 23:59:59.999Z') end as ends_at
from events e
    left join reservations new on (new.id, new.version) = (e.reservation, e.version)
    left join reservations old on (old.id, old.version) = (e.reservation, e.version - 1) and not old.waiting;
comment on column reporting.events.version is 'The version of the reservation or plan that it made. The reason and the times are those of a reservation.';

-- A version has stages of its own only if they differ from those before it.
-- One whose allocation is empty says so here, and need not end the rows of the version before.
alter table reservations add column has_allocation boolean not null default true;

-- A plan is loaded without reading the others.
drop index reservations_by_time;
create index reservations_by_time on reservations (plan, ends_at, starts_at) where superseded_at is null;

-- For repeats that come while a new leader is still loading the day's keys and ids.
drop index reservations_with_keys;
create index reservations_with_keys on reservations (recorded_at, idempotency_key) where idempotency_key is not null;
create index reservations_by_yarn_id on reservations (yarn_id) where superseded_at is null and yarn_id is not null;

-- Reports find only those that hold or held something.
drop index reservations_by_length;
create index reservations_by_length on reservations (length_class(ends_at - starts_at), starts_at)
    where superseded_at is null and has_allocation;
create or replace function reservations_during(since timestamptz, until timestamptz)
returns setof reservations language sql stable as $$
    select r.* from length_classes c, lateral (
        select * from reservations
        where superseded_at is null and has_allocation and length_class(ends_at - starts_at) = c.class
            and starts_at >= greatest(since, '1970-01-01') - c.longest and starts_at < until and ends_at > since
        offset 0
    ) r
$$;

drop view reservation_values;
drop type stage_value;
create type stage_value as (
    stage smallint, resources jsonb, containers integer, gang integer, duration bigint, labels jsonb,
    same_rack boolean
);
create view reservation_values as
select r.*,
    array(
        select (
            stage, resources, containers, gang, date_part('epoch', duration) * 1000, labels, same_rack
        )::stage_value
        from stages
        where reservation = r.id and version = case r.version when 1 then 1 else (
            select max(version) from stages where reservation = r.id and version <= r.version
        ) end
        order by stage
    ) as stages,
    array(
        select (
            stage, starts_at, ends_at, containers, node, resources, occurrence, occurrence_at_risk
        )::placement_value
        from allocations
        where r.has_allocation and reservation = r.id
            and version <= r.version and (until_version is null or r.version < until_version)
        order by version, position
    ) as allocation
from reservations r;

create or replace view placements as
select p.reservation, p.version, p.occurrence, p.stage, p.starts_at, p.ends_at, p.containers, p.node, p.at_risk,
    coalesce(p.resources, (
        select resources from stages s
        where (s.reservation, s.stage) = (p.reservation, p.stage) and s.version <= p.version
        order by s.version desc limit 1
    )) as size
from (
    select r.id as reservation, r.version, null::timestamptz as occurrence, stage, a.starts_at, a.ends_at,
        containers, node, resources, r.at_risk
    from reservations r join allocations a on a.reservation = r.id
        and a.version <= r.version and (until_version is null or r.version < until_version)
    where r.recurrence is null and r.has_allocation
    union all
    select r.id, r.version, occurrence, stage, o.starts_at, o.ends_at, containers, node, resources, o.at_risk
    from reservations r join occurrences o on o.reservation = r.id
        and o.version <= r.version and (until_version is null or r.version < until_version)
    where r.recurrence is not null
) p;
