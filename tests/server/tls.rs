//! TLS for clients, workers and the database.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
};

use rustix::process::Signal;
use serde_json::json;
use sqlx::Executor;

use crate::support::*;

#[tokio::test]
async fn clients_and_workers_check_the_certificate_and_a_renewed_one_needs_no_restart() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name).to_str().unwrap().to_owned();
    issue_certificates(folder.path());
    let tls = ["--tls-cert", &path("server.crt"), "--tls-key", &path("server.key"), "--gpu", "0"];
    let server = Server::start_at("localhost:0", &tls).await;
    let url = fs::read_to_string(server.data_dir().join("public-url")).unwrap().trim().to_owned();
    assert!(url.starts_with("https://localhost:"), "{url}");
    let list = |url: &str, trusted| {
        let mut command = server.command(&["list", "--url", url, "--token", &server.admin.token]);
        run(command.env("SSL_CERT_FILE", path(trusted)))
    };
    list(&url, "ca.crt").ok();
    list(&url.replace("localhost", "127.0.0.1"), "ca.crt")
        .fails(6, "the name that its certificate has");
    list(&url.replace("https", "http"), "ca.crt").fails(6, "begin with https://");

    let _worker = Worker::join_with(&server, "n1", &[("SSL_CERT_FILE", &path("ca.crt"))]).await;
    let job = server.admin.job("echo ran 1", 1, 1, json!({})).await;
    server.admin.printed(&job, "ran", 1).await;

    fs::rename(path("ca.crt"), path("old.crt")).unwrap();
    issue_certificates(folder.path());
    server.signal(Signal::HUP);
    eventually("it is read again", async || server.log().contains("read again").then_some(()))
        .await;
    list(&url, "ca.crt").ok();
    list(&url, "old.crt").fails(6, "certificate");

    let swapped = format!("serve --tls-cert {} --tls-key {}", path("old.crt"), path("server.key"));
    server.cli(&swapped).fails(1, "is not the key of");
}

#[cfg(not(feature = "testcontainers"))]
#[tokio::test]
async fn the_database_is_checked_against_its_certificate() {
    let (database, other) = (Postgres::start().await, tempfile::tempdir().unwrap());
    let (data, key) = (database.data(), database.data().join("server.key"));
    issue_certificates(&data);
    issue_certificates(other.path());
    chown(&key, Some(data.metadata().unwrap().uid()), None).unwrap();
    fs::set_permissions(&key, fs::Permissions::from_mode(0o600)).unwrap();
    database.superuser().await.execute("alter system set ssl = on").await.unwrap();
    database.signal(Signal::INT).await;
    let url = |folder: &std::path::Path| {
        let url = database.url().replace("127.0.0.1", "localhost");
        format!("{url}?sslmode=verify-full&sslrootcert={}", folder.join("ca.crt").display())
    };
    let server = Server::start_with(&["--database-url", &url(&data), "--no-worker"]).await;
    server.admin.get("/v1/reservations").await.is(200);
    let secured = "select every(ssl) from pg_stat_ssl join pg_stat_activity using (pid) where usename = 'site'";
    assert!(
        sqlx::query_scalar::<_, bool>(secured)
            .fetch_one(&mut database.superuser().await)
            .await
            .unwrap()
    );
    server.cli(&format!("audit --database-url {}", url(other.path()))).fails(1, "certificate");
}
