fn main() {
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-changed=src/web/page");
    println!("cargo::rerun-if-env-changed=SQLX_OFFLINE");
    // A DATABASE_URL that is meant for the server must not make the build connect to it.
    if std::env::var_os("SQLX_OFFLINE").is_none() {
        println!("cargo::rustc-env=SQLX_OFFLINE=true");
    }
}
