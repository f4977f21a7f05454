# Two nightly jobs that work on a git repository and an SQLite database.
case $1 in
publish)
    exec 8>site.lock
    flock 8
    git -C site commit -q --allow-empty -m nightly
    sleep 0.4
    flock stock.lock sqlite3 stock.db "insert into releases values (1)"
    ;;
export)
    exec 9>stock.lock
    flock 9
    sqlite3 stock.db "select count(*) from releases" >site/count.txt
    sleep 0.4
    flock site.lock git -C site add count.txt
    ;;
*)
    sh "$0" publish &
    sh "$0" export &
    for i in 1 2 3 4; do sleep 0.3; date >>heartbeat.log; done
    wait
    ;;
esac
