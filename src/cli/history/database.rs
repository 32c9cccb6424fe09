//! `sql`, `login` and `prune`, which find the database as `serve` does.

use anyhow::Result;
use serde_json::json;

use crate::{
    cli::{
        error::Usage,
        files::read_text,
        output::{Output, facts},
        when::Clock,
    },
    model::Duration,
    server::{DataDir, Database, DatabaseOptions},
};

#[derive(clap::Args)]
#[command(
    after_help = "Example: earmark sql \"select * from user_hours(now() - interval '30 days', now())\""
)]
pub struct Sql {
    /// The query; - reads it from standard input
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// Print CSV, safe to open in a spreadsheet
    #[arg(long)]
    csv: bool,
    #[command(flatten)]
    database: DatabaseOptions,
}

impl Sql {
    pub async fn run(self, data_dir: &DataDir, output: Output) -> Result<()> {
        let query = if self.query == "-" { read_text("-".as_ref())? } else { self.query };
        let zone = Clock::read().zone_name().map_or_else(
            |unknown| {
                eprintln!("earmark: times are in UTC, since {unknown}");
                "UTC".into()
            },
            |zone| zone.to_string(),
        );
        let table = Database::with(&self.database, data_dir, async |database| {
            database.store().ask(&query, &zone).await
        })
        .await;
        let table = table.map_err(|error| {
            match error.downcast_ref().and_then(sqlx::Error::as_database_error) {
                Some(complaint) if error.chain().count() <= 2 => {
                    Usage(complaint.message().into()).into()
                }
                _ => error,
            }
        })?;
        super::table::show(&table, self.csv, output, str::to_owned)
    }
}

#[derive(clap::Args)]
pub struct Login {
    /// Its name; one that exists gets a new password
    name: String,
    /// Remove it
    #[arg(long)]
    remove: bool,
    #[command(flatten)]
    database: DatabaseOptions,
}

impl Login {
    pub async fn run(self, data_dir: &DataDir, output: Output) -> Result<()> {
        let name = &self.name;
        Database::with(&self.database, data_dir, async |database| {
            let store = database.store();
            let options = database.options();
            if self.remove {
                store.remove_login(name).await?;
                return output.show(&json!({"name": name}), |_| format!("Removed login {name}."));
            }
            let (host, port) = match database {
                Database::Outside(_) => (options.get_host(), Some(options.get_port().to_string())),
                _ => ("127.0.0.1", store.port().await?),
            };
            let no_port =
                "the embedded database has no port; start the server with --database-port 7432";
            let port = port.ok_or_else(|| Usage(no_port.into()))?;
            let password = store.set_login(name).await?;
            let catalogue = options.get_database().unwrap_or(options.get_username());
            let url = format!("postgres://{name}:{password}@{host}:{port}/{catalogue}");
            let login = json!({
                "host": host, "port": port, "database": catalogue, "user": name,
                "password": password, "url": url,
            });
            let for_people = facts([
                ("Host", host.into()),
                ("Port", port),
                ("Database", catalogue.into()),
                ("Schema", "reporting".into()),
                ("User", name.clone()),
                ("Password", password),
                ("URL", url),
            ]);
            output.show(&login, |_| for_people)
        })
        .await
    }
}

#[derive(clap::Args)]
pub struct Prune {
    /// Delete what ended longer ago than this, such as 730d
    #[arg(long, value_name = "DURATION")]
    older_than: Duration,
    /// Only count it
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    database: DatabaseOptions,
}

impl Prune {
    pub async fn run(self, data_dir: &DataDir, output: Output) -> Result<()> {
        let now = chrono::Utc::now().into();
        let pruned = Database::with(&self.database, data_dir, async |database| {
            database.store().prune(self.older_than, now, self.dry_run).await
        })
        .await?;
        output.show(&pruned, |pruned| {
            let counts = [
                ("Reservations", pruned.reservations),
                ("Applications", pruned.applications),
                ("Containers", pruned.containers),
                ("Refusals", pruned.refusals),
                ("Events", pruned.events),
            ];
            format!(
                "{}\n{}",
                if self.dry_run { "It would delete:" } else { "Deleted:" },
                facts(counts.map(|(what, count)| (what, count.to_string())))
            )
        })
    }
}
