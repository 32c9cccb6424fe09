-- Whoever may create things in our schema can have them run with our rights. Everyone may in
-- `public` before PostgreSQL 15, and there only a superuser can take that away. So where it cannot
-- be closed, all that is ours moves out. A restored dump has lost its grants, so this is no migration.
do $$
declare
    shared text := quote_ident(current_schema());
    -- The login may have things of its own here, so a migration that makes one names it below.
    relations name[] := '{
        _sqlx_migrations, accounts, allocations, applications, attempts, capacity_changes, containers,
        deliveries, epoch, events, expansions, groups, length_classes, nodes, occurrences, output,
        own_login, placement_value, placements, plan_nodes, plan_values, plans, queues, refusals,
        reservation_values, reservations, runs, sign_ins, stage_value, stages, tokens, webhooks}';
    functions name[] := '{
        capacity_during, containers_during, hours, hours_of, length_class, reservations_during, runs_during}';
    move text;
    definer regprocedure;
begin
    if has_schema_privilege('public', current_schema(), 'create') then
        execute format('revoke create on schema %s from public', shared);
    end if;
    if not has_schema_privilege('public', current_schema(), 'create') then
        return;
    end if;

    create schema earmark;
    perform set_config('search_path', 'earmark, ' || shared, true);
    for move in
        select format('alter %s %s set schema earmark', case relkind when 'c' then 'type' else 'table' end, oid::regclass)
        from pg_class
        where relnamespace = shared::regnamespace and relname = any(relations)
        union all
        select format('alter function %s set schema earmark', oid::regprocedure)
        from pg_proc
        where pronamespace = shared::regnamespace and proname = any(functions) and pg_get_userbyid(proowner) = current_user
    loop
        execute move;
    end loop;
    for definer in
        select oid from pg_proc where prosecdef and pronamespace in ('reporting'::regnamespace, 'earmark'::regnamespace)
    loop
        execute format('alter function %s set search_path = earmark, pg_temp', definer);
    end loop;
    -- An earlier earmark must find the migrations, to see that it is too old.
    execute format('alter role current_user in database %I set search_path = %s, earmark', current_database(), shared);
    perform set_config('search_path', 'earmark', false);
end
$$;
