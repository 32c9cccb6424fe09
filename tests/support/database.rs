//! The database under a test's server: the embedded one, or with the feature `testcontainers`
//! one in Docker.

pub use chosen::Database;

#[cfg(not(feature = "testcontainers"))]
mod chosen {
    pub struct Database;

    impl Database {
        pub async fn start() -> Self {
            Self
        }

        pub fn url(&self) -> Option<&str> {
            None
        }
    }
}

#[cfg(feature = "testcontainers")]
mod chosen {
    use testcontainers_modules::{
        postgres::Postgres,
        testcontainers::{ContainerAsync, ImageExt, runners::AsyncRunner},
    };

    pub struct Database {
        url: String,
        container: ContainerAsync<Postgres>,
    }

    impl Database {
        pub async fn start() -> Self {
            let tag = std::env::var("EARMARK_TEST_POSTGRES_TAG").unwrap_or("18".into());
            let container = Postgres::default()
                .with_fsync_enabled()
                .with_tag(tag)
                .start()
                .await
                .expect("this suite needs Docker");
            let (host, port) = (
                container.get_host().await.unwrap(),
                container.get_host_port_ipv4(5432).await.unwrap(),
            );
            let url = format!("postgres://postgres:postgres@{host}:{port}/postgres");
            let connects =
                async || <sqlx::PgConnection as sqlx::Connection>::connect(&url).await.ok();
            crate::support::eventually("PostgreSQL takes connections", connects).await;
            Self { url, container }
        }

        pub fn url(&self) -> Option<&str> {
            Some(&self.url)
        }
    }
}
