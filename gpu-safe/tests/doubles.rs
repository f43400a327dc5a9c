//! The crate on the doubles of both drivers. `check` runs these one at a time, with the doubles on the library path.

use std::path::Path;
use std::process::Command;

use gpu_safe::{Context, DeviceMemory, Driver, Error, Grid, Memory, MemoryKind, Rows, SharedHandle, Vendor};

fn soname(vendor: Vendor) -> &'static str {
    if vendor == Vendor::Cuda { "libcuda.so.1" } else { "libamdhip64.so.6" }
}

/// Calls one of the functions that steer a double.
fn steer(vendor: Vendor, function: &str, argument: i64) -> i64 {
    // SAFETY: each takes one `long` or none, and the caller heeds the result only where there is one.
    unsafe {
        let library = libloading::Library::new(soname(vendor)).expect("run these tests by gpu-safe/check");
        library.get::<unsafe extern "C" fn(i64) -> i64>(function.as_bytes()).unwrap()(argument)
    }
}

/// Runs a test on each driver, and asserts that it leaves nothing.
fn on_each(test: impl Fn(&Driver)) {
    for vendor in Vendor::ALL {
        let driver = Driver::load(vendor).unwrap();
        let before = steer(vendor, "double_live", 0);
        test(&driver);
        assert_eq!(steer(vendor, "double_live", 0), before, "{vendor:?}");
    }
}

fn upload(context: &Context, bytes: &[u8]) -> Result<DeviceMemory, Error> {
    let mut pinned = context.pinned(bytes.len())?;
    pinned.copy_from_slice(bytes);
    Ok(context.stream()?.copy(pinned, context.allocate(bytes.len())?)?.wait()?.1)
}

fn download(context: &Context, memory: DeviceMemory) -> Result<Vec<u8>, Error> {
    let pinned = context.pinned(memory.size())?;
    Ok(context.stream()?.copy(memory, pinned)?.wait()?.1.to_vec())
}

#[test]
fn data_goes_from_one_device_to_another() {
    on_each(|driver| {
        let [first, second] = [0, 1].map(|number| driver.context(number).unwrap());
        assert_ne!(first.uuid(), second.uuid());
        assert_eq!(second.name().unwrap(), "Double 1");
        let (stream, source) = (first.stream().unwrap(), upload(&first, b"over there").unwrap());
        let (_, target) = stream.copy(source, second.allocate(10).unwrap()).unwrap().wait().unwrap();
        assert_eq!(download(&second, target).unwrap(), b"over there");
    });
}

#[test]
fn each_acquisition_may_fail() {
    on_each(|driver| {
        let work = || {
            let context = driver.context(0)?;
            context.stream()?.record()?.wait()?;
            download(&context, upload(&context, b"x")?)
        };
        let failures = (1..).map_while(|acquisition| {
            steer(driver.vendor(), "double_fail_at", acquisition);
            work().err()
        });
        assert!(failures.inspect(|error| assert!(error.is_out_of_memory(), "{error}")).count() >= 7);
        steer(driver.vendor(), "double_fail_at", 0);
    });
}

#[test]
fn a_dropped_transfer_ends_before_its_memory_goes() {
    on_each(|driver| {
        let context = driver.context(0).unwrap();
        let (stream, other) = (context.stream().unwrap(), context.stream().unwrap());
        let transfer = stream.copy(context.pinned(9).unwrap(), context.allocate(9).unwrap()).unwrap();
        let event = stream.record().unwrap();
        assert!(!event.has_occurred().unwrap());
        drop((context, transfer));
        other.wait_for(&event).unwrap();
        assert!(event.has_occurred().unwrap() && stream.is_idle().unwrap());
    });
}

#[test]
fn another_thread_may_capture_a_graph() {
    on_each(|driver| {
        let context = driver.context(0).unwrap();
        steer(driver.vendor(), "double_capture", 1);
        let copied = upload(&context, b"x").and_then(|memory| download(&context, memory));
        steer(driver.vendor(), "double_capture", 0);
        assert_eq!(copied.unwrap(), b"x");
    });
}

#[test]
fn rows_are_gathered() {
    on_each(|driver| {
        let context = driver.context(1).unwrap();
        let (stream, source) = (context.stream().unwrap(), upload(&context, b"ab.cd.ef.").unwrap());
        let target = context.pinned(7).unwrap();
        let (from, to) = (Rows { first: source.address(), pitch: 3 }, Rows { first: target.address(), pitch: 2 });
        // SAFETY: both hold three rows, and are left alone until the stream is idle.
        unsafe { stream.start_copy_2d(from, to, 2, 3) }.and_then(|()| stream.synchronize()).unwrap();
        assert_eq!(&*target, b"abcdef\0");
    });
}

const DOUBLING: &str = ".version 6.0 .target sm_60 .address_size 64
    .visible .entry twice(.param .u64 bytes) {
        .reg .u64 %at, %value; .reg .u32 %thread;
        ld.param.u64 %at, [bytes]; mov.u32 %thread, %tid.x; mad.wide.u32 %at, %thread, 1, %at;
        ld.u8 %value, [%at]; add.u64 %value, %value, %value; st.u8 [%at], %value;
    }";

#[test]
fn a_kernel_runs_in_its_own_context() {
    on_each(|driver| {
        let [context, other] = [0, 1].map(|number| driver.context(number).unwrap());
        let Ok(kernel) = context.kernel(DOUBLING, "twice") else { return assert_eq!(driver.vendor(), Vendor::Hip) };
        assert_eq!(context.kernel(DOUBLING, "thrice").err().unwrap().code(), Some(500));
        assert_eq!(context.kernel("\x7fELF", "twice").err().unwrap().code(), Some(218));
        let (memory, grid) = (upload(&context, &[1, 2, 3]).unwrap(), Grid { blocks: 1, threads: 2 });
        let run = |context: &Context| {
            let stream = context.stream()?;
            // SAFETY: it takes the address of a byte for each thread, and is waited for.
            unsafe { stream.launch(&kernel, grid, &[memory.address() as u64]) }.and_then(|()| stream.synchronize())
        };
        assert!(run(&context).is_ok() && matches!(run(&other), Err(Error::InvalidArgument(_))));
        assert_eq!(download(&context, memory).unwrap(), [2, 4, 3]);
    });
}

#[test]
fn addresses_are_told_apart() {
    on_each(|driver| {
        let context = driver.context(1).unwrap();
        let (pinned, memory) = (context.pinned(9).unwrap(), context.allocate(9).unwrap());
        let ask = |address: *mut u8| driver.allocation_at(address.addr() + 8).unwrap();
        assert_eq!(ask(pinned.address()).unwrap().kind, MemoryKind::Pinned);
        assert_eq!(ask([0; 9].as_mut_ptr()), None);
        let first = ask(memory.address()).unwrap();
        assert_eq!((first.kind, first.device), (MemoryKind::Device, 1));
        drop(memory);
        assert_ne!(ask(context.allocate(9).unwrap().address()).unwrap().id, first.id);
    });
}

#[test]
fn mistakes_are_errors() {
    let [cuda, hip] = Vendor::ALL.map(|vendor| Driver::load(vendor).unwrap().context(0).unwrap());
    let stream = cuda.stream().unwrap();
    let refused = [
        stream.copy(cuda.pinned(2).unwrap(), cuda.allocate(1).unwrap()).err(),
        stream.copy(cuda.pinned(1).unwrap(), hip.allocate(1).unwrap()).err(),
        stream.wait_for(&hip.stream().unwrap().record().unwrap()).err(),
        hip.allocate(0).err(),
    ];
    assert!(refused.iter().all(|error| matches!(error, Some(Error::InvalidArgument(_)))), "{refused:?}");
    let error = cuda.driver().context(2).err().unwrap();
    assert_eq!(error.to_string(), "cuDeviceGet failed: invalid device ordinal (101)");
}

/// Runs one of the ignored tests in a process of its own.
fn apart(test: &str, argument: &str) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args(["--ignored", "--exact", test]).env("ARGUMENT", argument).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}

#[test]
fn another_process_writes_to_shared_memory() {
    on_each(|driver| {
        let context = driver.context(0).unwrap();
        let memory = upload(&context, b"mine!").unwrap();
        let handle = memory.share().unwrap().to_bytes().map(|byte| byte.to_string()).join(" ");
        apart("guest", &format!("{} {handle}", driver.vendor() as u8));
        assert_eq!(download(&context, memory).unwrap(), b"ours!");
    });
}

#[test]
#[ignore = "a part of another test"]
fn guest() {
    let numbers: Vec<u8> = std::env::var("ARGUMENT").unwrap().split(' ').map(|word| word.parse().unwrap()).collect();
    let context = Driver::load(Vendor::ALL[numbers[0] as usize]).unwrap().context(1).unwrap();
    // SAFETY: the parent keeps the memory until this process has ended.
    let memory = unsafe { context.open_shared(SharedHandle::from_bytes(numbers[1..].try_into().unwrap())) }.unwrap();
    context.stream().unwrap().copy(upload(&context, b"ours").unwrap(), memory).unwrap().wait().unwrap();
}

#[test]
fn looking_loads_and_starts_nothing() {
    apart("newcomer", "");
}

#[test]
#[ignore = "a part of another test"]
fn newcomer() {
    let name = Path::new(soname(Vendor::Cuda));
    assert!(Vendor::Cuda.is_installed() && Driver::if_loaded(name).is_none());
    // SAFETY: the double has no initialiser.
    let _library = unsafe { libloading::Library::new(name) }.unwrap();
    assert_eq!(Driver::if_loaded(name).unwrap().allocation_at(1 << 45), Ok(None));
    assert_eq!(steer(Vendor::Cuda, "double_is_started", 0), 0);
    let names = ["/a/libamdhip64-1f3c.so.6", "libcuda.so.550.54", "libcudart.so.12"];
    assert_eq!(names.map(|name| Vendor::of_library(Path::new(name))), [Some(Vendor::Hip), Some(Vendor::Cuda), None]);
}
