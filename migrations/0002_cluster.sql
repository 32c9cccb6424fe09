-- What runs. Each row has the present state of its thing; the events tell how it got there.

create table nodes (
    name text primary key,
    capacity jsonb not null,
    rack text,
    labels jsonb not null,
    devices jsonb not null,
    address text,
    single_account boolean not null,
    enforces_limits boolean not null,
    session text,
    is_drained boolean not null,
    is_lost boolean not null,
    devices_out jsonb not null,
    updated_at timestamptz not null,
    is_removed boolean not null
);

create table accounts (
    user_name text primary key,
    -- Null once it has been taken away.
    account text
);

create table applications (
    id bigint primary key,
    owner text collate "C" not null,
    -- Holds the command and its environment, which may be secret.
    request jsonb not null,
    account jsonb not null,
    secret bytea not null,
    queue text collate "C" not null,
    -- Until the reservation ends; the request keeps the one that was named.
    reservation bigint,
    priority integer not null,
    state text not null,
    attempt integer not null,
    exit_code integer,
    reason text,
    submitted_at timestamptz not null,
    started_at timestamptz,
    ended_at timestamptz,
    progress jsonb not null
) with (fillfactor = 70);
create index applications_live on applications (id) where ended_at is null;
create index applications_by_owner on applications (owner, id);

create table attempts (
    application bigint,
    number integer,
    ended_at timestamptz not null,
    reason text not null,
    primary key (application, number)
);

create table containers (
    id bigint primary key,
    application bigint not null,
    attempt integer not null,
    index integer not null,
    ask text not null,
    resources jsonb not null,
    tags jsonb,
    node text not null,
    reservation bigint,
    state text not null,
    ending text,
    exit_code integer,
    granted_at timestamptz not null,
    started_at timestamptz,
    -- When it will be killed, while it is stopping.
    kill_at timestamptz,
    ended_at timestamptz,
    plan text
) with (fillfactor = 70);
create index containers_by_application on containers (application, id);
create index containers_live on containers (id) where ended_at is null;

create table output (
    container bigint,
    position integer,
    application bigint not null,
    -- Rises in the order of commit, since there is one writer.
    serial bigint generated always as identity,
    stream text not null,
    data bytea not null,
    primary key (container, position)
);
create index output_by_application on output (application, serial);
