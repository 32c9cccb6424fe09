-- What stands in for a token in a browser: a one-time link, or a session's cookie. These are no
-- history, and are deleted when used up.
create table sign_ins (
    hash bytea primary key,
    is_link boolean not null,
    -- The token, encrypted with the secret that only the browser has.
    sealed_token bytea not null,
    expires_at timestamptz not null
);
create index sign_ins_by_expiry on sign_ins (expires_at);
