//! The runtime's own providers. They carry no schema in any trace, so their events are named from tables.
//!
//! Ids are those of the runtime's manifest (ClrEtwAll.man); names are `Task/Opcode`, as PerfView shows them.

use tracewell_model::{Cursor, Guid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    Runtime,
    /// Lists what is already loaded, when a session starts or stops.
    Rundown,
    Private,
}

const PROVIDERS: [(Provider, &str, u128); 3] = [
    (Provider::Runtime, "Microsoft-Windows-DotNETRuntime", 0xe13c0d23_ccbc_4e12_931b_d9cc2eee27e4),
    (Provider::Rundown, "Microsoft-Windows-DotNETRuntimeRundown", 0xa669021c_c450_4609_a035_5af59af4df18),
    (Provider::Private, "Microsoft-Windows-DotNETRuntimePrivate", 0x763fd754_7086_4dfe_95eb_c01a46faf4ca),
];

impl Provider {
    pub fn from_guid(guid: Guid) -> Option<Self> {
        PROVIDERS.iter().find(|provider| Guid::from_u128(provider.2) == guid).map(|provider| provider.0)
    }

    pub fn name(self) -> &'static str {
        PROVIDERS[self as usize].1
    }

    pub fn guid(self) -> Guid {
        Guid::from_u128(PROVIDERS[self as usize].2)
    }

    /// The addresses in a `ClrStack/Walk` event, innermost first: the stack of the thread's previous event.
    pub fn stack_walk(self, id: u16, mut payload: Cursor<'_>) -> Option<&[u8]> {
        matches!((self, id), (Self::Runtime, 82) | (Self::Rundown, 0)).then_some(())?;
        let frames = payload.skip(4)?.u32()? as usize;
        let len = frames.saturating_mul(payload.pointer_size());
        payload.bytes(len.min(payload.rest().len()))
    }

    pub fn event_name(self, id: u16) -> Option<&'static str> {
        let names = match self {
            Self::Runtime => RUNTIME_EVENTS,
            Self::Rundown => RUNDOWN_EVENTS,
            Self::Private => return None,
        };
        names.iter().find(|name| name.0 == id).map(|name| name.1)
    }
}

const RUNTIME_EVENTS: &[(u16, &str)] = &[
    (1, "GC/Start"),
    (2, "GC/Stop"),
    (3, "GC/RestartEEStop"),
    (4, "GC/HeapStats"),
    (5, "GC/CreateSegment"),
    (6, "GC/FreeSegment"),
    (7, "GC/RestartEEStart"),
    (8, "GC/SuspendEEStop"),
    (9, "GC/SuspendEEStart"),
    (10, "GC/AllocationTick"),
    (11, "GC/CreateConcurrentThread"),
    (12, "GC/TerminateConcurrentThread"),
    (13, "GC/FinalizersStop"),
    (14, "GC/FinalizersStart"),
    (15, "Type/BulkType"),
    (16, "GC/BulkRootEdge"),
    (17, "GC/BulkRootConditionalWeakTableElementEdge"),
    (18, "GC/BulkNode"),
    (19, "GC/BulkEdge"),
    (20, "GC/SampledObjectAllocation"),
    (21, "GC/BulkSurvivingObjectRanges"),
    (22, "GC/BulkMovedObjectRanges"),
    (23, "GC/GenerationRange"),
    (29, "GC/FinalizeObject"),
    (30, "GC/SetGCHandle"),
    (31, "GC/DestroyGCHandle"),
    (32, "GC/SampledObjectAllocation"),
    (33, "GC/PinObjectAtGCTime"),
    (35, "GC/Triggered"),
    (38, "GC/BulkRootStaticVar"),
    (39, "GC/DynamicEvent"),
    (44, "IOThreadCreation/Start"),
    (45, "IOThreadCreation/Stop"),
    (50, "ThreadPoolWorkerThread/Start"),
    (51, "ThreadPoolWorkerThread/Stop"),
    (54, "ThreadPoolWorkerThreadAdjustment/Sample"),
    (55, "ThreadPoolWorkerThreadAdjustment/Adjustment"),
    (56, "ThreadPoolWorkerThreadAdjustment/Stats"),
    (57, "ThreadPoolWorkerThread/Wait"),
    (61, "ThreadPool/Enqueue"),
    (62, "ThreadPool/Dequeue"),
    (63, "ThreadPool/IOEnqueue"),
    (64, "ThreadPool/IODequeue"),
    (65, "ThreadPool/IOPack"),
    (70, "Thread/Creating"),
    (71, "Thread/Running"),
    (80, "Exception/Start"),
    (81, "Contention/Start"),
    (82, "ClrStack/Walk"),
    (83, "AppDomainResourceManagement/MemAllocated"),
    (84, "AppDomainResourceManagement/MemSurvived"),
    (85, "AppDomainResourceManagement/ThreadCreated"),
    (86, "AppDomainResourceManagement/ThreadTerminated"),
    (87, "AppDomainResourceManagement/DomainEnter"),
    (88, "ILStub/StubGenerated"),
    (89, "ILStub/StubCacheHit"),
    (91, "Contention/Stop"),
    (135, "Method/DCStartCompleteV2"),
    (136, "Method/DCStopCompleteV2"),
    (137, "Method/DCStartV2"),
    (138, "Method/DCStopV2"),
    (139, "Method/DCStartVerboseV2"),
    (140, "Method/DCStopVerboseV2"),
    (141, "Method/Load"),
    (142, "Method/Unload"),
    (143, "Method/LoadVerbose"),
    (144, "Method/UnloadVerbose"),
    (145, "Method/JittingStarted"),
    (149, "Loader/ModuleDCStartV2"),
    (150, "Loader/ModuleDCStopV2"),
    (151, "Loader/DomainModuleLoad"),
    (152, "Loader/ModuleLoad"),
    (153, "Loader/ModuleUnload"),
    (154, "Loader/AssemblyLoad"),
    (155, "Loader/AssemblyUnload"),
    (156, "Loader/AppDomainLoad"),
    (157, "Loader/AppDomainUnload"),
    (185, "Method/InliningSucceeded"),
    (186, "Method/InliningFailedAnsi"),
    (187, "Runtime/Start"),
    (188, "Method/TailCallSucceeded"),
    (189, "Method/TailCallFailedAnsi"),
    (190, "Method/ILToNativeMap"),
    (191, "Method/TailCallFailed"),
    (192, "Method/InliningFailed"),
    (200, "GC/IncreaseMemoryPressure"),
    (201, "GC/DecreaseMemoryPressure"),
    (202, "GC/MarkWithType"),
    (203, "GC/Join"),
    (204, "GC/PerHeapHistory"),
    (205, "GC/GlobalHeapHistory"),
    (250, "ExceptionCatch/Start"),
    (251, "ExceptionCatch/Stop"),
    (252, "ExceptionFinally/Start"),
    (253, "ExceptionFinally/Stop"),
    (254, "ExceptionFilter/Start"),
    (255, "ExceptionFilter/Stop"),
    (256, "Exception/Stop"),
];

const RUNDOWN_EVENTS: &[(u16, &str)] = &[
    (0, "ClrStack/Walk"),
    (141, "Method/DCStart"),
    (142, "Method/DCStop"),
    (143, "Method/DCStartVerbose"),
    (144, "Method/DCStopVerbose"),
    (145, "Method/DCStartComplete"),
    (146, "Method/DCStopComplete"),
    (147, "Method/DCStartInit"),
    (148, "Method/DCStopInit"),
    (149, "Method/ILToNativeMapDCStart"),
    (150, "Method/ILToNativeMapDCStop"),
    (151, "Loader/DomainModuleDCStart"),
    (152, "Loader/DomainModuleDCStop"),
    (153, "Loader/ModuleDCStart"),
    (154, "Loader/ModuleDCStop"),
    (155, "Loader/AssemblyDCStart"),
    (156, "Loader/AssemblyDCStop"),
    (157, "Loader/AppDomainDCStart"),
    (158, "Loader/AppDomainDCStop"),
    (159, "Loader/ThreadDCStop"),
    (187, "Runtime/Start"),
];
