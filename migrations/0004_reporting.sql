-- The public contract. A login that may use this schema can read all of it, and nothing else.
create schema reporting;

-- Some functions run with their owner's rights, so nothing that a login makes may stand in for a table.
revoke create on schema public from public;
select set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

comment on schema reporting is 'History and plans, for reports. Amounts are cores, bytes and counts; ranges include their start and not their end.';

create view reporting.reservation_versions as
select id as reservation, version, change, reason, recorded_by as changed_by, tstzrange(recorded_at, superseded_at) as current_during,
    recorded_at as changed_at, plan, name, owner, earliest_start, deadline, starts_at, nullif(ends_at, '9999-12-31 23:59:59.999Z') as ends_at,
    priority, movable, recurrence is not null as recurs, waiting, cancelled, at_risk
from reservations;
comment on view reporting.reservation_versions is 'Every version of every reservation, with who made it and why.';

create view reporting.reservations as
select id as reservation, version, plan, name, owner,
    case when cancelled then 'cancelled' when waiting then 'waiting' when now() < starts_at then 'scheduled'
        when now() < ends_at then 'active' else 'ended' end as state,
    at_risk, reason, accepted_at, earliest_start, deadline, starts_at, nullif(ends_at, '9999-12-31 23:59:59.999Z') as ends_at,
    case when not waiting then greatest(starts_at - greatest(earliest_start, accepted_at), '0') end as delay,
    priority, movable, recurrence is not null as recurs
from reservations where superseded_at is null;
comment on view reporting.reservations is 'Each reservation as it is now. An open-ended series has no ends_at.';
comment on column reporting.reservations.delay is 'How much later it starts than its owner would have let it.';

create view reporting.allocations as
select r.id as reservation, r.plan, r.owner, p.occurrence, p.stage, p.node, p.starts_at, p.ends_at,
    tstzrange(p.starts_at, p.ends_at) as during, p.at_risk, p.containers, key as resource, p.containers * value::numeric as amount
from reservations r join placements p on (p.reservation, p.version) = (r.id, r.version), jsonb_each(p.size)
where r.superseded_at is null;
comment on view reporting.allocations is 'What is promised, one row for each resource. A series has rows for each occurrence up to its plan''s horizon. What was cancelled keeps only the part that had passed.';

create view reporting.refusals as
select event as refusal, at, plan, owner, reservation, code, detail, proved, request ->> 'name' as name,
    (request ->> 'earliest_start')::timestamptz as earliest_start, (request ->> 'deadline')::timestamptz as deadline
from refusals;
comment on view reporting.refusals is 'Requests that were turned away, at most 1,000 an hour for each owner. A refused update has its reservation.';

create view reporting.shortfalls as
select event as refusal, at, plan, owner, code, s.resource, tstzrange(s.start, s."end") as during, s.needed, s.free
from refusals, jsonb_to_recordset(shortfall) s (resource text, start timestamptz, "end" timestamptz, needed numeric, free numeric);
comment on view reporting.shortfalls is 'For each refusal, what was short and when.';

create view reporting.applications as
select id as application, request ->> 'name' as name, owner, queue, (request ->> 'reservation')::bigint as reservation, priority, state,
    attempt as attempts, exit_code, reason, submitted_at, started_at, ended_at,
    coalesce(started_at, ended_at, now()) - submitted_at as waited
from applications;
comment on view reporting.applications is 'Jobs and driven applications, without their commands and environments.';
comment on column reporting.applications.waited is 'From its submission to its first container, or so far.';

create view reporting.container_runs as
select c.id as container, c.application, c.attempt, a.owner, c.plan, c.reservation, c.node, c.granted_at, c.started_at, c.ended_at,
    tstzrange(c.granted_at, coalesce(c.ended_at, greatest(c.granted_at, now()))) as during, c.ending, c.exit_code,
    key as resource, value::numeric as amount, null as pod
from containers c join applications a on a.id = c.application, jsonb_each(c.resources)
union all
select null, null, null, coalesce(r.owner, 'namespace:' || p.namespace), p.plan, p.reservation, p.node, p.started_at, p.started_at, p.ended_at,
    tstzrange(p.started_at, coalesce(p.ended_at, greatest(p.started_at, now()))), p.ending, null,
    key, value::numeric, p.namespace || '/' || p.name
from runs p left join reservations r on (r.id, r.version) = (p.reservation, 1), jsonb_each(p.resources);
comment on view reporting.container_runs is 'What containers and pods held, one row for each resource. One that still runs counts until now.';
comment on column reporting.container_runs.pod is 'On Kubernetes, in place of container and application. A pod with no reservation has the owner namespace:NAME.';

create view reporting.preemptions as
select container, application, owner, plan, node, started_at, ended_at, resource, amount,
    amount * greatest(extract(epoch from upper(during) - started_at), 0) / 3600 as lost_hours, pod
from reporting.container_runs run
where ending = 'preempted' or (ending = 'aborted' and exists (
    select from containers cause
    where cause.application = run.application and cause.ending = 'preempted'
        and (cause.attempt, cause.granted_at) = (run.attempt, run.granted_at)
));
comment on view reporting.preemptions is 'Containers that had to give way, and the rest of their gangs. lost_hours is all that they had run, as if they saved nothing.';

create view reporting.group_members as
select name as group_name, unnest(members) as member, tstzrange(recorded_at, superseded_at) as during from groups;
comment on view reporting.group_members is 'Who was in each group, and when.';

create view reporting.events as select id as event, at, kind, actor, plan, reservation, subject from events;
comment on view reporting.events is 'Everything that happened, in the order of commit.';

create function hours_of(of_id bigint, of_version integer, its_plan text, its_end timestamptz, since timestamptz, until timestamptz)
returns table (resource text, promised numeric, asked numeric, delivered numeric, idle numeric) language sql stable as $$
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

create function reporting.reservation_hours(since timestamptz, until timestamptz)
returns table (reservation bigint, plan text, owner text, resource text, promised numeric, asked numeric, delivered numeric, idle numeric)
language sql stable security definer set search_path from current set jit = off as $$
    select r.id, r.plan, r.owner, h.*
    from reservations_during(since, until) r, hours_of(r.id, r.version, r.plan, r.ends_at, since, until) h
$$;
comment on function reporting.reservation_hours is 'Resource-hours within an interval. promised includes what is still to come. Of what has passed, asked is what its applications wanted, delivered what they held, and idle what nobody wanted; idle is null in a plan that no scheduler delivers.';

create function reporting.user_hours(since timestamptz, until timestamptz)
returns table (owner text, resource text, promised numeric, asked numeric, delivered numeric, idle numeric) language sql stable as $$
    select owner, resource, sum(promised), sum(asked), sum(delivered), sum(idle) from reporting.reservation_hours(since, until) group by 1, 2
$$;
comment on function reporting.user_hours is 'reservation_hours for each owner.';

create function reporting.plan_hours(since timestamptz, until timestamptz)
returns table (plan text, resource text, promised numeric, asked numeric, delivered numeric, idle numeric) language sql stable as $$
    select plan, resource, sum(promised), sum(asked), sum(delivered), sum(idle) from reporting.reservation_hours(since, until) group by 1, 2
$$;
comment on function reporting.plan_hours is 'reservation_hours for each plan.';

create function reporting.group_hours(since timestamptz, until timestamptz)
returns table (group_name text, resource text, promised numeric, asked numeric, delivered numeric, idle numeric) language sql stable as $$
    select group_name, resource, sum(promised), sum(asked), sum(delivered), sum(idle)
    from reporting.user_hours(since, until) join reporting.group_members on member = owner and upper_inf(during) group by 1, 2
$$;
comment on function reporting.group_hours is 'user_hours for each group, by its present members. Someone in two groups counts in both.';

create function reporting.load(of_plan text, since timestamptz, until timestamptz, bucket interval default '1 day', zone text default 'UTC')
returns table (starts_at timestamptz, ends_at timestamptz, resource text, capacity numeric, reserved numeric, used numeric)
language sql stable security definer set search_path from current set jit = off as $$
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
comment on function reporting.load is 'One plan in buckets that start at since, in resource-hours. used counts every container on its nodes, borrowers too.';

create function reporting.plan_at(of_plan text, instant timestamptz)
returns table (reservation bigint, version integer, owner text, node text, during tstzrange, at_risk boolean, resource text, amount numeric)
language sql stable security definer set search_path from current as $$
    select r.id, r.version, r.owner, p.node, tstzrange(p.starts_at, p.ends_at), p.at_risk, key, containers * value::numeric
    from reservations r join placements p on (p.reservation, p.version) = (r.id, r.version), jsonb_each(size)
    where r.plan = of_plan and r.recorded_at <= instant and (r.superseded_at is null or instant < r.superseded_at)
        and r.ends_at > instant and p.ends_at > instant
$$;
comment on function reporting.plan_at is 'The plan as it stood: what was running or still to come at an instant, as was known then.';

grant select on all tables in schema reporting to public;
