//! etcd, the API server, the controller manager and the scheduler, on loopback. There is no
//! kubelet: a pod counts once it is bound, and one that is told to stop never does.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    net::TcpListener,
    path::Path,
    process::{Child, Command},
};

use reqwest::{Certificate, Method};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Reply, eventually, run};

pub const ACCOUNT: &str = "system:serviceaccount:earmark:earmark";
const CONTROLLERS: &str =
    "resourcequota,serviceaccount,deployment,replicaset,statefulset,job,disruption";

pub struct ControlPlane {
    url: String,
    token: String,
    http: reqwest::Client,
    /// Each with the command that starts it again.
    programs: BTreeMap<&'static str, (Command, Child)>,
    folder: TempDir,
}

impl ControlPlane {
    /// Installs `deploy/kubernetes`, and writes a kubeconfig for its service account.
    pub async fn start(folder: TempDir, account_config: &Path) -> Self {
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [api, etcd, peer] = listeners.map(|listener| listener.local_addr().unwrap());
        let url = format!("https://{api}");
        let token = earmark::service::new_secret();
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        write("cert", &identity.cert.pem());
        write("key", &identity.signing_key.serialize_pem());
        write("tokens", &format!("{token},admin,1,system:masters\n"));
        let rule = json!({"level": "Metadata", "users": [ACCOUNT], "omitStages": ["ResponseStarted", "ResponseComplete"]});
        write(
            "audit-policy",
            &json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]})
                .to_string(),
        );
        let _ = earmark::client::Client::new(&url, ""); // Chooses the TLS provider.
        let trusted = [Certificate::from_der(identity.cert.der()).unwrap()];
        let http = reqwest::Client::builder().no_proxy().tls_certs_only(trusted).build().unwrap();
        let mut this = Self { url, token, http, programs: BTreeMap::new(), folder };
        fs::write(this.folder.path().join("admin"), this.kubeconfig(&this.token)).unwrap();

        this.spawn(
            "etcd",
            &format!(
                "--data-dir etcd --unsafe-no-fsync --listen-client-urls http://{etcd} \
             --advertise-client-urls http://{etcd} --listen-peer-urls http://{peer}"
            ),
        );
        this.spawn("kube-apiserver", &format!(
            "--etcd-servers http://{etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {} \
             --endpoint-reconciler-type none --tls-cert-file cert --tls-private-key-file key --token-auth-file tokens \
             --authorization-mode RBAC --service-account-key-file cert --service-account-signing-key-file key \
             --service-account-issuer {} --service-cluster-ip-range 10.96.0.0/24 --audit-policy-file audit-policy \
             --audit-log-path audit --disable-admission-plugins TaintNodesByCondition",
            api.port(), this.url
        ));
        this.wait_until_ready().await;
        let common = "--kubeconfig admin --secure-port 0 --leader-elect=false";
        this.spawn("kube-controller-manager", &format!("{common} --controllers {CONTROLLERS}"));
        this.spawn("kube-scheduler", common);
        this.kubectl(&["apply", "-k", concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/kubernetes")]);
        let token =
            this.kubectl(&["create", "token", "earmark", "-n", "earmark", "--duration", "24h"]);
        fs::write(account_config, this.kubeconfig(token.trim())).unwrap();
        eventually("the server's pod is admitted", async || this.pods("earmark").await.pop()).await;
        this.clear("earmark").await;
        this
    }

    fn kubeconfig(&self, token: &str) -> String {
        let cluster =
            json!({"server": self.url, "certificate-authority": self.folder.path().join("cert")});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        config.to_string()
    }

    fn spawn(&mut self, program: &'static str, arguments: &str) {
        let log = File::create(self.folder.path().join(format!("{program}.log"))).unwrap();
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(&self.folder).stderr(log);
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{program}: {error}; use .ci/kubernetes"));
        self.programs.insert(program, (command, child));
    }

    pub fn kill(&mut self, program: &str) {
        let (_, child) = self.programs.get_mut(program).unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
    }

    pub async fn revive(&mut self, program: &str) {
        let (command, child) = self.programs.get_mut(program).unwrap();
        *child = command.spawn().unwrap();
        self.wait_until_ready().await;
    }

    async fn wait_until_ready(&mut self) {
        eventually("the API server is ready", async || {
            for (program, (_, child)) in &mut self.programs {
                let log = || {
                    fs::read_to_string(self.folder.path().join(format!("{program}.log"))).unwrap()
                };
                assert_eq!(child.try_wait().unwrap(), None, "{program} stopped:\n{}", log());
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            let reply = self.request(Method::GET, "/readyz").send().await.ok()?;
            reply.status().is_success().then_some(())
        })
        .await;
    }

    fn kubectl(&self, arguments: &[&str]) -> String {
        let mut command = Command::new("kubectl");
        command.current_dir(&self.folder).args(["--kubeconfig", "admin", "--cache-dir", "cache"]);
        run(command.args(arguments)).ok()
    }

    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let kind = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        self.http
            .request(method, format!("{}{path}", self.url))
            .bearer_auth(&self.token)
            .header("content-type", kind)
    }

    pub async fn call(&self, method: Method, path: &str, body: Value) -> Reply {
        Reply::to(self.request(method, path).json(&body)).await.unwrap()
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await.unwrap()
    }

    /// What earmark has called so far, each as its verb and its path.
    pub fn calls(&self) -> Vec<(String, String)> {
        let log = fs::read_to_string(self.folder.path().join("audit")).unwrap_or_default();
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        events.map(|event| (text(&event["verb"]), text(&event["requestURI"]))).collect()
    }

    pub fn writes(&self) -> Vec<(String, String)> {
        let mut calls = self.calls();
        calls.retain(|(verb, _)| !["get", "list", "watch"].contains(&&**verb));
        calls
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        for (_, child) in self.programs.values_mut() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
