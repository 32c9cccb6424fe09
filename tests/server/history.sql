-- A weekend in the past, on which Berlin's clocks go forward, as the server would have stored it.
insert into plans (name, version, capacity, target, at_end, horizon, grace, "freeze", max_priority, access, recorded_at, recorded_by)
values ('gpu', 1, '{"gpu": 8}', '{"kind": "builtin"}', 'move', '365 days', '30s', '10m', 0, '{}', '2026-01-01Z', 'admin');
insert into capacity_changes (plan, version, position, starts_at, ends_at, removed)
values ('gpu', 1, 1, '2026-03-28 08:00Z', '2026-03-28 10:00Z', '{"gpu": 4}');
insert into groups (name, members, recorded_at, recorded_by) values ('lab', '{ada,bob}', '2026-01-01Z', 'admin');

-- ada has 4 GPUs across midnight. bob books 2 for ten hours, and an administrator releases them
-- after four. cy's 1 runs over the end of the month.
create temporary table given (id, version, owner, change, by, gpus, starts_at, ends_at, recorded_at, superseded_at) as values
    (1, 1, 'ada', 'booked', 'ada', 4, timestamptz '2026-03-28 21:00Z', timestamptz '2026-03-29 03:00Z', timestamptz '2026-03-20Z', null::timestamptz),
    (2, 1, 'bob', 'booked', 'bob', 2, '2026-03-28 10:00Z', '2026-03-28 20:00Z', '2026-03-21Z', '2026-03-28 14:00Z'),
    (2, 2, 'bob', 'released', 'admin', 2, '2026-03-28 10:00Z', '2026-03-28 14:00Z', '2026-03-28 14:00Z', null),
    (3, 1, 'cy', 'booked', 'cy', 1, '2026-03-31 22:00Z', '2026-04-01 05:00Z', '2026-03-30Z', null);
insert into reservations (
    id, version, plan, owner, earliest_start, deadline, combine, prefer, movable, priority, starts_at, ends_at,
    cancelled, at_risk, accepted_at, change, recorded_at, recorded_by, superseded_at, if_full, waiting
) select id, version, 'gpu', owner, starts_at, ends_at, 'all', 'earliest', false, 0, starts_at, ends_at,
    false, false, recorded_at, change, recorded_at, by, superseded_at, 'refuse', false from given;
insert into stages select id, version, 0, '{"gpu": 1}', gpus, gpus, ends_at - starts_at, null, false from given;
insert into allocations (reservation, version, position, stage, starts_at, ends_at, containers, until_version)
select id, version, 0, 0, starts_at, ends_at, gpus, case when superseded_at is not null then version + 1 end from given;

-- ada asks for all from the start, gets it half an hour late, and is done at 02:00.
insert into deliveries values
    (1, '2026-03-28 21:00Z', '{"gpu": 4}', '{}'), (1, '2026-03-28 21:30Z', '{"gpu": 4}', '{"gpu": 4}'), (1, '2026-03-29 02:00Z', '{}', '{}');
insert into applications (id, owner, request, account, secret, queue, priority, state, attempt, submitted_at, started_at, ended_at, progress) values
    (1, 'ada', '{"reservation": "1"}', '"worker"', '', 'root.gpu.1', 0, 'succeeded', 1, '2026-03-28 12:00Z', '2026-03-28 21:30Z', '2026-03-29 02:00Z', '{}'),
    (2, 'dee', '{}', '"worker"', '', 'root.gpu.default', 0, 'killed', 2, '2026-03-28 17:15Z', '2026-03-28 18:00Z', '2026-03-28 22:00Z', '{}');
-- dee's gang of two borrows 3 GPUs each, and one of them has to give way.
insert into containers (id, application, attempt, index, ask, resources, node, reservation, state, ending, granted_at, started_at, ended_at, plan) values
    (1, 2, 1, 0, 'main', '{"gpu": 3}', 'n1', null, 'ended', 'preempted', '2026-03-28 18:00Z', '2026-03-28 18:00Z', '2026-03-28 21:30Z', 'gpu'),
    (2, 2, 1, 1, 'main', '{"gpu": 3}', 'n1', null, 'ended', 'aborted', '2026-03-28 18:00Z', '2026-03-28 18:00Z', '2026-03-28 21:30Z', 'gpu'),
    (3, 1, 1, 0, 'main', '{"gpu": 4}', 'n1', 1, 'ended', 'exited', '2026-03-28 21:30Z', '2026-03-28 21:30Z', '2026-03-29 02:00Z', 'gpu');
insert into refusals values (0, '2026-03-25Z', 'gpu', 'eve', null, 'no_room', '', '{}',
    '[{"resource": "gpu", "start": "2026-03-28T21:00:00Z", "end": "2026-03-29T03:00:00Z", "needed": 7, "free": 4}]', true);
