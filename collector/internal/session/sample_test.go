package session

// version1Rows is what testdata/sessions/v1.proffs holds. That file is never written again.
const version1Rows = `[{version 1.0.0}]
default cpu-clock nanoseconds [{state stopped} {lost 2}] 225 [2 samples were lost]
{22 220} 2 16 11 [{add --perf-basic-prof 2} {no map 2}] 2027-01-15 08:00:10 +0000 UTC 2027-01-15 08:00:14 +0000 UTC
[{{8 80} 40 0 shop false} {{2 20} 40 2 node false} {{1 10} 0 0 [outside] false} {{11 110} 0 0 [other] true}] [{{8 80} shop 1 false} {{11 110} cc 6 false} {{2 20} node 1 false} {{1 10} [outside] 1 false}] [{{16 160} -1 true} {{3 30} 0 false} {{3 30} 1 false}] [{{16 160} 0 true} {{0 0} 1800000010 false} {{5 50} 1800000011 false} {{0 0} 1800000012 false} {{1 10} 1800000013 false}] [{{8 80} 40 0 shop false}]
1 2 /usr/bin/shop shop -v 1000 2027-01-15 08:00:09 +0000 UTC 2027-01-15 08:00:13 +0000 UTC
{{5 50} 40 0 shop shop /web [{main /usr/bin/shop native shop.c 30 4160 0a1b2c false} {total /usr/bin/shop native shop.c 12 4608 0a1b2c false} {price /usr/bin/shop native cart.h 7 4608 0a1b2c true}]}
{{3 30} 40 41 shop worker /web [{main /usr/bin/shop native shop.c 30 4160 0a1b2c false} {clear_page [kernel] kernel  0 0  false}]}
{{2 20} 40 40 node node / [{[truncated] [truncated] [other]  0 0  false} {[unknown] [jit] jit  0 139637976731648  false}]}
{{1 10} 0 0 [outside] [outside] [unknown] [{[outside] [outside] [other]  0 0  false}]}
{{7 70} 0 0 cc cc [other] [{[other] [other] [other]  0 0  false} {parse /usr/bin/cc native  0 0  false}]}
{{4 40} 0 0 cc cc [other] [{[other] [other] native  0 0  false}]}
faults page-faults events [] 9 []
{0 0} 0 0 0 [] 2027-01-15 08:00:10 +0000 UTC 2027-01-15 08:00:14 +0000 UTC
[] [] [] [{{0 0} 1800000010 false} {{0 0} 1800000011 false} {{0 0} 1800000012 false} {{0 0} 1800000013 false}] []
`
