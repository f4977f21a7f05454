# Source this to start a PostgreSQL of your own, with one table. It listens only on a socket in a new folder.
bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | tail -1)
PGHOST=$(mktemp -d)
export PGHOST PGUSER=guide PGDATABASE=postgres

# PostgreSQL refuses to run as root.
owner=$(id -un)
[ "$owner" != root ] || owner=nobody
chown "$owner" "$PGHOST"
as_owner() { (cd / && setpriv --reuid "$owner" "$@"); }

as_owner "$bin/initdb" --no-sync --auth trust --username guide "$PGHOST/data" > /dev/null
as_owner "$bin/pg_ctl" start -D "$PGHOST/data" -l "$PGHOST/log" -o "-k $PGHOST -h ''" > /dev/null
psql -qc 'create table accounts as select 1 id, 100 balance'

postgres=$bin/postgres
server=$(head -1 "$PGHOST/data/postmaster.pid")
