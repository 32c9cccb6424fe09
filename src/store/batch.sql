-- Arrays of one length, unnested side by side, make rows. The lock on the epoch lasts until the
-- commit, so a new leader reads only after this batch is either whole or gone.
with leader as (
    select from epoch where is_the_row and epoch = $1 for share
), new_events as (
    insert into events
    select $2::bigint + generate_series(0, cardinality($3::timestamptz[]) - 1), unnest($3),
        unnest($4::text[]), unnest($5::text[]), unnest($6::text[]), unnest($7::bigint[]),
        unnest($8::text[]), unnest($71::integer[])
    from leader
), new_versions as (
    insert into reservations
    select unnest($9::bigint[]), unnest($10::integer[]), unnest($11::text[]), unnest($12::text[]),
        unnest($13::text[]), unnest($14::timestamptz[]), unnest($15::timestamptz[]),
        unnest($16::text[]), unnest($17::text[]), unnest($18::boolean[]), unnest($19::integer[]),
        unnest($20::timestamptz[]), unnest($21::timestamptz[]), unnest($22::boolean[]),
        unnest($23::boolean[]), unnest($24::timestamptz[]), unnest($25::text[]),
        unnest($26::text[]), unnest($27::timestamptz[]), unnest($28::text[]),
        unnest($29::timestamptz[]), unnest($30::text[]), unnest($31::bytea[]),
        unnest($52::jsonb[]), unnest($53::text[]), unnest($54::boolean[]), unnest($55::jsonb[]),
        unnest($56::timestamptz[]), unnest($61::text[]), unnest($62::text[]), unnest($63::jsonb[])
    from leader
), old_versions as (
    update reservations set superseded_at = old.at
    from (
        select unnest($32::bigint[]) as id, unnest($33::integer[]) as version,
            unnest($34::timestamptz[]) as at
        from leader
    ) old
    -- A plain join, if planned while the table is small, reads all of it for ever after.
    where ctid = (select ctid from reservations where (id, version) = (old.id, old.version))
), new_stages as (
    insert into stages
    select unnest($35::bigint[]), unnest($36::integer[]), unnest($37::smallint[]),
        unnest($38::jsonb[]), unnest($39::integer[]), unnest($40::integer[]),
        unnest($41::interval[]), unnest($57::jsonb[]), unnest($58::boolean[])
    from leader
), new_allocations as (
    insert into allocations
    select unnest($42::bigint[]), unnest($43::integer[]), unnest($44::integer[]),
        unnest($45::smallint[]), unnest($46::timestamptz[]), unnest($47::timestamptz[]),
        unnest($48::integer[]), unnest($49::text[]), unnest($50::jsonb[]),
        unnest($59::timestamptz[]), unnest($60::boolean[]), unnest($64::integer[])
    from leader
), ended as (
    select row, min(version) as version
    from (
        select new.version, unnest(array(
            select ctid from allocations
            where reservation = new.id and until_version is null and (new.is_all or occurrence is null)
        )) as row
        from leader, unnest($65::bigint[], $66::integer[], $67::boolean[]) new (id, version, is_all)
        union all
        select new.version, unnest(array(
            select ctid from allocations
            where reservation = new.id and occurrence = new.key and until_version is null
        ))
        from leader, unnest($68::bigint[], $69::integer[], $70::timestamptz[]) new (id, version, key)
    ) found
    group by row
), old_allocations as (
    -- With no join, no plan can read the whole table.
    update allocations
    set until_version = ((select jsonb_object_agg(row::text, version) from ended) ->> ctid::text)::integer
    where ctid = any(array(select row from ended))
), new_refusals as (
    insert into refusals
    select refusal.* from leader, jsonb_populate_recordset(null::refusals, $51) refusal
)
select exists (select from leader) as "leads!"
