-- A token ends with the token of the same user that made it.
alter table tokens
    add made_by bigint,
    -- Its user made it, with a token that is not on record. It ends with any that it may have been.
    add is_maker_unknown boolean not null default false;
update tokens t set is_maker_unknown = true
from events e
where e.kind = 'token.created' and e.subject = t.id::text and e.actor = t.user_name and t.role <> 'node';
create index tokens_by_user on tokens (user_name, id);

alter table webhooks add is_disabled boolean not null default false;

-- After a clock is set back, a thing can end before it began. Its range is then empty.
create or replace view reporting.reservation_versions as
select id as reservation, version, change, reason, recorded_by as changed_by,
    tstzrange(least(recorded_at, superseded_at), superseded_at) as current_during,
    recorded_at as changed_at, plan, name, owner, earliest_start, deadline, starts_at, nullif(ends_at, '9999-12-31 23:59:59.999Z') as ends_at,
    priority, movable, recurrence is not null as recurs, waiting, cancelled, at_risk
from reservations;

create or replace view reporting.group_members as
select name as group_name, unnest(members) as member, tstzrange(least(recorded_at, superseded_at), superseded_at) as during from groups;

create or replace view reporting.container_runs as
select c.id as container, c.application, c.attempt, a.owner, c.plan, c.reservation, c.node, c.granted_at, c.started_at, c.ended_at,
    tstzrange(c.granted_at, greatest(c.granted_at, coalesce(c.ended_at, now()))) as during, c.ending, c.exit_code,
    key as resource, value::numeric as amount, null as pod
from containers c join applications a on a.id = c.application, jsonb_each(c.resources)
union all
select null, null, null, coalesce(r.owner, 'namespace:' || p.namespace), p.plan, p.reservation, p.node, p.started_at, p.started_at, p.ended_at,
    tstzrange(p.started_at, greatest(p.started_at, coalesce(p.ended_at, now()))), p.ending, null,
    key, value::numeric, p.namespace || '/' || p.name
from runs p left join reservations r on (r.id, r.version) = (p.reservation, 1), jsonb_each(p.resources);
