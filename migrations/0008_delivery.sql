-- Where the target lacks some of what the operator set: the settings as they were given. The other
-- columns, and the plan's nodes and changes, then have what was really there.
alter table plans add column stated jsonb;

-- The key of the call that submitted it, and a hash of that call.
alter table applications add column idempotency_key text, add column request_hash bytea;
