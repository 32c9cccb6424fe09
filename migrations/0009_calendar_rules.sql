-- Version 0.1 took some rules that are not valid, and misread some that are. Each becomes the rule
-- that says what was booked, in every version of its series, so that no occurrence changes.

-- The days that version 0.1 made of a BYDAY, or null for all days.
create function days_as_booked(given text, frequency text) returns text language plpgsql as $$
declare
    numbered constant text := '^[+-]?0*[1-9][0-9]?..$';
    -- Whatever stood before the last two letters was passed over, unless it was a number.
    plain text[] := array(select right(day, 2) from string_to_table(given, ',') day where day !~ numbered);
    nth text[] := array(select day from string_to_table(given, ',') day where day ~ numbered);
begin
    if frequency not in ('MONTHLY', 'YEARLY') or nth = '{}' then
        -- Days with a number were passed over.
        return coalesce(
            nullif(array_to_string(plain, ','), ''),
            case when frequency = 'WEEKLY' then 'MO,TU,WE,TH,FR,SA,SU' end
        );
    end if;
    -- A day had to be among both kinds.
    return (select string_agg(day, ',') from unnest(nth) day where plain = '{}' or right(day, 2) = any(plain));
end
$$;

create function recurrence_as_booked(recurrence jsonb) returns jsonb language plpgsql as $$
declare
    given text := upper(recurrence ->> 'rule' collate "C");
    bare text := regexp_replace(translate(given, 'ıſ', 'IS'), '^[^A-Z:]*(RRULE:)*|[^A-Z0-9=]+$', '', 'g');
    colon integer := strpos(bare, ':');
    part text;
    name text;
    -- The parts' order, and their values.
    names text[] := '{}';
    parts jsonb := '{}';
    rule text;
begin
    -- All before a colon was passed over, but for the end of the series.
    foreach part in array array(
        select * from string_to_table(left(bare, colon), ';') early where early ~ '^(COUNT|UNTIL)=[^:]*$'
    ) || string_to_array(substr(bare, colon + 1), ';') loop
        name := replace(split_part(part, '=', 1), 'BYWEEKDAY', 'BYDAY');
        names := names || name;
        parts := parts || jsonb_build_object(name, substr(part, strpos(part, '=') + 1));
    end loop;

    if parts ? 'BYDAY' then
        parts := parts || jsonb_build_object('BYDAY', days_as_booked(parts ->> 'BYDAY', parts ->> 'FREQ'));
    end if;
    -- It also passed over a day 0, parts with no value, and positions with nothing to pick from.
    parts := parts || jsonb_build_object('BYMONTHDAY', (
        select string_agg(day, ',') from string_to_table(parts ->> 'BYMONTHDAY', ',') day where day !~ '^[+-]?0+$'
    ));
    parts := (select jsonb_object_agg(key, value) from jsonb_each_text(parts) where value <> '');
    if not exists (select from jsonb_object_keys(parts - 'BYSETPOS') key where key like 'BY%') then
        parts := parts - 'BYSETPOS';
    end if;
    -- A rule may have only one end.
    if parts ?& '{COUNT, UNTIL}' then
        recurrence := recurrence || jsonb_build_object('count', (parts ->> 'COUNT')::integer);
        parts := parts - 'COUNT';
    end if;
    -- No valid rule counts positions in the first week from the day of the start, numbers both
    -- weeks and weekdays, or miscounts the week around New Year.
    if parts ->> 'FREQ' = 'WEEKLY' and parts ->> 'BYDAY' like '%,%' and parts ->> 'BYSETPOS' ~ '(^|,)[^-]'
        or parts ? 'BYWEEKNO' and parts ->> 'BYDAY' ~ '[0-9]'
        or parts ->> 'BYWEEKNO' ~ '5[23]'
    then
        names := names || 'X-EARMARK'::text;
        parts := parts || '{"X-EARMARK": "0.1"}';
    end if;

    rule := (select string_agg(key || '=' || (parts ->> key), ';' order by place) from unnest(names) with ordinality n (key, place));
    if rule = regexp_replace(given, '^RRULE:|;$', '', 'g') then
        return recurrence;
    end if;
    return recurrence || jsonb_build_object('rule', rule);
end
$$;

update reservations set recurrence = recurrence_as_booked(recurrence)
where recurrence ->> 'rule' is not null and recurrence <> recurrence_as_booked(recurrence);

drop function recurrence_as_booked, days_as_booked;
