# A Redis of its own, which is given new keys that never expire.
redis-server --port 0 --unixsocket redis.sock --save '' > redis.log &
until [ -e redis.sock ]; do sleep 0.1; done
for _ in $(seq 20); do
  redis-benchmark -s redis.sock -t set -r 100000000 -n 2000 -d 1000 > /dev/null
  sleep 0.1
done
redis-cli -s redis.sock shutdown
