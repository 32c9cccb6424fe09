alter table plans add column time_zone text not null default 'UTC';

-- For a series by rule: the offsets of its zone by which this version was planned, as pairs of
-- milliseconds. The server fills them in for the versions that exist.
alter table reservations add column clocks jsonb;

-- A row holds from its `version` up to, but without, `until_version`, so that a new version
-- writes only what differs.
alter table allocations add column until_version integer;
update allocations a set until_version = a.version + 1
from reservations r where (r.id, r.version) = (a.reservation, a.version) and r.superseded_at is not null;
create index allocations_of_occurrences on allocations (reservation, occurrence)
    where occurrence is not null and until_version is null;

alter table occurrences add column until_version integer;
update occurrences o set until_version = o.version + 1
from reservations r where (r.id, r.version) = (o.reservation, o.version) and r.superseded_at is not null;
drop index occurrences_by_end;
create index occurrences_by_end on occurrences (reservation, ends_at);
create index occurrences_that_hold on occurrences (reservation, occurrence) where until_version is null;

-- For each series: the rows that still hold are those of this version, for the keys before `until`.
delete from expansions;
alter table expansions drop constraint expansions_pkey, add primary key (reservation);
insert into expansions
select reservation, max(version),
    coalesce(max(occurrence) filter (where until_version is null) + interval '1 millisecond', 'epoch')
from occurrences group by reservation;

drop view reservation_values;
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
        from allocations
        where reservation = r.id and version <= r.version and (until_version is null or r.version < until_version)
        order by version, position
    ) as allocation
from reservations r;

create or replace view placements as
select p.reservation, p.version, p.occurrence, p.stage, p.starts_at, p.ends_at, p.containers, p.node, p.at_risk,
    coalesce(p.resources, (
        select resources from stages s where (s.reservation, s.version, s.stage) = (p.reservation, p.version, p.stage)
    )) as size
from (
    select r.id as reservation, r.version, null::timestamptz as occurrence, stage, a.starts_at, a.ends_at,
        containers, node, resources, r.at_risk
    from reservations r join allocations a on a.reservation = r.id
        and a.version <= r.version and (until_version is null or r.version < until_version)
    where r.recurrence is null
    union all
    select r.id, r.version, occurrence, stage, o.starts_at, o.ends_at, containers, node, resources, o.at_risk
    from reservations r join occurrences o on o.reservation = r.id
        and o.version <= r.version and (until_version is null or r.version < until_version)
    where r.recurrence is not null
) p;

create or replace view reporting.reservations as
select id as reservation, version, plan, name, owner,
    case when cancelled then 'cancelled' when waiting then 'waiting' when now() < starts_at then 'scheduled'
        when now() < ends_at then 'active' else 'ended' end as state,
    at_risk, reason, accepted_at, earliest_start, deadline, starts_at, nullif(ends_at, '9999-12-31 23:59:59.999Z') as ends_at,
    case when not waiting then greatest(starts_at - greatest(earliest_start, accepted_at), '0') end as delay,
    priority, movable, recurrence is not null as recurs, cancelled and change = 'released' as released
from reservations where superseded_at is null;
comment on column reporting.reservations.released is 'It is cancelled because the last of it was handed back while that ran.';
