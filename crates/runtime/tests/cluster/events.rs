use anyhow::Result;
use k8s_openapi::api::{core::v1::Namespace, events::v1::Event};
use kube::{Api, Resource, api::ListParams};
use scanmill_runtime::events::{EventType, Events};
use scanmill_testkit::{ControlPlane, PATIENCE};

use crate::{connect, create_note};

#[tokio::test]
async fn repeats_from_any_replica_make_one_event_with_a_note_that_fits() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let (client, namespace) = (connect(plane).await?, plane.namespace().await?);
    let namespaced = create_note(&client, &namespace, "subject").await?.object_ref(&());
    let cluster_scoped = Api::<Namespace>::all(client.clone()).get(&namespace).await?.object_ref(&());

    for subject in [namespaced, cluster_scoped] {
        for replica in ["one", "two"] {
            let events = Events::new(client.clone(), "example.com/operator", replica);
            for note in ["short", &"é".repeat(2000), "short"] {
                events.publish(subject.clone(), EventType::Warning, "Odd", note);
            }
            events.flush(PATIENCE).await;
        }
        let about =
            ListParams::default().fields(&format!("regarding.uid={}", subject.uid.unwrap_or_default()));
        let written = Api::<Event>::all(client.clone()).list(&about).await?;
        let mut notes: Vec<_> = written.into_iter().filter_map(|event| event.note).collect();
        notes.sort();
        assert_eq!(notes, ["short".to_owned(), "é".repeat(510) + "…"]);
    }
    Ok(())
}
