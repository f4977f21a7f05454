# Application traffic: reads sessions, and lists those of one account now and then.
timeout 4 redis-cli -p 6401 -r -1 -i 0.005 get session:77 >gets.out &
timeout 4 redis-cli -p 6401 -r -1 -i 0.02 incr page_views >views.out &
timeout 4 redis-cli -p 6401 -r -1 -i 0.005 keys 'session:*:account:42' >account.out &
wait
