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
