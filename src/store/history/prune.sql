-- The newest reservation, application, container and event stay, since ids count on from them.
with old_reservations as (
    select id from reservations
    where superseded_at is null and recorded_at < $1 and (cancelled or (ends_at < $1 and not waiting))
        and id < (select max(id) from reservations)
), old_applications as (
    delete from applications a
    where ended_at < $1 and id < (select max(id) from applications)
        and not exists (
            select from containers c where c.application = a.id
                and (c.ended_at is null or c.ended_at >= $1 or c.id = (select max(id) from containers))
        )
    returning id
), old_containers as (
    delete from containers where application in (select id from old_applications) returning id
), old_events as (
    delete from events
    where at < $1 and id < (select max(id) from events) and id <= all (select delivered_until from webhooks where not is_disabled)
    returning id
),
old_runs as (delete from runs where ended_at < $1 returning occupant),
old_refusals as (delete from refusals where at < $1 returning event),
versions as (delete from reservations where id in (select id from old_reservations)),
their_stages as (delete from stages where reservation in (select id from old_reservations)),
their_allocations as (delete from allocations where reservation in (select id from old_reservations)),
their_occurrences as (delete from occurrences where reservation in (select id from old_reservations)),
their_expansions as (delete from expansions where reservation in (select id from old_reservations)),
their_deliveries as (delete from deliveries where reservation in (select id from old_reservations)),
their_attempts as (delete from attempts where application in (select id from old_applications)),
their_output as (delete from output where application in (select id from old_applications))
select (select count(*) from old_reservations) as "reservations!",
    (select count(*) from old_applications) as "applications!",
    (select count(*) from old_containers) + (select count(*) from old_runs) as "containers!",
    (select count(*) from old_refusals) as "refusals!",
    (select count(*) from old_events) as "events!"
