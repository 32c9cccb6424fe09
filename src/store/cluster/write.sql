-- Like batch.sql, it writes nothing unless the epoch is still ours.
with leader as (
    select from epoch where is_the_row and epoch = $1 for share
), new_nodes as (
    insert into nodes
    select node.* from leader, jsonb_populate_recordset(null::nodes, $2) node
    on conflict (name) do update set
        (capacity, rack, labels, devices, address, single_account, session, is_drained, is_lost,
            enforces_limits, devices_out, updated_at, is_removed)
        = (excluded.capacity, excluded.rack, excluded.labels, excluded.devices, excluded.address,
            excluded.single_account, excluded.session, excluded.is_drained, excluded.is_lost,
            excluded.enforces_limits, excluded.devices_out, excluded.updated_at, false)
), removed_nodes as (
    update nodes set is_removed = true, is_lost = true from leader where name = any($3::text[])
), new_accounts as (
    insert into accounts
    select account.* from leader, jsonb_populate_recordset(null::accounts, $4) account
    on conflict (user_name) do update set account = excluded.account
), new_applications as (
    insert into applications
    select application.* from leader, jsonb_populate_recordset(null::applications, $5) application
    on conflict (id) do update set
        (queue, reservation, priority, state, attempt, exit_code, reason, started_at, ended_at, progress)
        = (excluded.queue, excluded.reservation, excluded.priority, excluded.state, excluded.attempt,
            excluded.exit_code, excluded.reason, excluded.started_at, excluded.ended_at, excluded.progress)
), new_attempts as (
    insert into attempts
    select attempt.* from leader, jsonb_populate_recordset(null::attempts, $6) attempt
), new_containers as (
    insert into containers
    select unnest($7::bigint[]), unnest($8::bigint[]), unnest($9::integer[]), unnest($10::integer[]),
        unnest($11::text[]), unnest($12::jsonb[]), unnest($13::jsonb[]), unnest($14::text[]),
        unnest($15::bigint[]), unnest($16::text[]), unnest($17::text[]), unnest($18::integer[]),
        unnest($19::timestamptz[]), unnest($20::timestamptz[]), unnest($21::timestamptz[]),
        unnest($22::timestamptz[]), unnest($28::text[])
    from leader
    on conflict (id) do update set (state, ending, exit_code, started_at, kill_at, ended_at)
        = (excluded.state, excluded.ending, excluded.exit_code, excluded.started_at, excluded.kill_at,
            excluded.ended_at)
), new_deliveries as (
    insert into deliveries
    select delivery.* from leader, jsonb_populate_recordset(null::deliveries, $29) delivery
    on conflict (reservation, at) do update set (asked, delivered) = (excluded.asked, excluded.delivered)
), new_runs as (
    insert into runs
    select run.* from leader, jsonb_populate_recordset(null::runs, $30) run
    on conflict (occupant, started_at) do update set (ended_at, ending) = (excluded.ended_at, excluded.ending)
), new_output as (
    insert into output (container, position, application, stream, data)
    select unnest($23::bigint[]), unnest($24::integer[]), unnest($25::bigint[]), unnest($26::text[]),
        unnest($27::bytea[])
    from leader
    on conflict do nothing
)
select exists (select from leader) as "leads!"
