// The recorder's programs in the kernel. Run build.sh after changing any of these files.

#include "kernel.h"

#include "scope.h"
#include "event.h"
#include "stacks.h"
#include "python.h"
#include "goroutines.h"
#include "sending.h"
#include "paths.h"
#include "calls.h"

#include "network.h"
#include "exchanges.h"
#include "transfers.h"
#include "awaited.h"
#include "tasks.h"
#include "scheduling.h"
#include "syscalls.h"
#include "rings.h"
#include "disks.h"
#include "faults.h"
#include "providers.h"
#include "heap.h"
#include "names.h"

// The kernel lets only programs that may be used under the GPL read its memory.
char LICENSE[] SEC("license") = "Dual MIT/GPL";
