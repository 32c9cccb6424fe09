-- Whoever may create things in our schema can have them run with our rights. Everyone may in
-- `public` before PostgreSQL 15, and there only a superuser can take that away. So where it cannot
-- be closed, all that is ours moves out. A restored dump has lost its grants, so this is no migration.
do $$
declare
    shared text := quote_ident(current_schema());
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
        where relnamespace = shared::regnamespace and relkind in ('r', 'v', 'c') and pg_get_userbyid(relowner) = current_user
        union all
        select format('alter function %s set schema earmark', oid::regprocedure)
        from pg_proc
        where pronamespace = shared::regnamespace and pg_get_userbyid(proowner) = current_user
    loop
        execute move;
    end loop;
    for definer in
        select oid from pg_proc where prosecdef and pronamespace in ('reporting'::regnamespace, 'earmark'::regnamespace)
    loop
        execute format('alter function %s set search_path = earmark, pg_temp', definer);
    end loop;
    execute format('alter role current_user in database %I set search_path = earmark', current_database());
    perform set_config('search_path', 'earmark', false);
end
$$;
