alter table plans add column default_time_limit interval, add column max_time_limit interval;
alter table queues add column default_time_limit interval, add column max_time_limit interval;

-- The job with a time limit for which it was booked.
alter table reservations add column application bigint;

drop view reservation_values;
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

create or replace view reporting.reservations as
select id as reservation, version, plan, name, owner,
    case when cancelled then 'cancelled' when waiting then 'waiting' when now() < starts_at then 'scheduled'
        when now() < ends_at then 'active' else 'ended' end as state,
    at_risk, reason, accepted_at, earliest_start, deadline, starts_at, nullif(ends_at, '9999-12-31 23:59:59.999Z') as ends_at,
    case when not waiting then greatest(starts_at - greatest(earliest_start, accepted_at), '0') end as delay,
    priority, movable, recurrence is not null as recurs, cancelled and change = 'released' as released, application
from reservations where superseded_at is null;
comment on column reporting.reservations.application is 'The job with a time limit for which it was booked, if any.';
