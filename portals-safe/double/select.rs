// An expression for documentation examples: it names the double, unless a library has been named already.
if std::env::var_os("PORTALS4_LIBRARY").is_none() {
    let built = std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/double/build")).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    // SAFETY: An example has no other thread yet.
    unsafe { std::env::set_var("PORTALS4_LIBRARY", String::from_utf8(built.stdout).unwrap().trim_end()) };
}
