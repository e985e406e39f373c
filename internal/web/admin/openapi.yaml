openapi: 3.0.3
info:
  title: depbroker admin API
  version: '1'
  description: |
    Who depends on what, which bindings are out of date, and revoking passwords. It is for the user `_admin`, whose
    password `depbroker credentials --admin` prints. The user `_viewer` may use every GET but the backup. A later version may add fields to a reply.
servers:
  - url: /admin/v1
security:
  - admin: []
paths:
  /apps:
    get:
      operationId: listApps
      summary: Every app, hidden ones too, by id
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/page_token'
      responses:
        '200':
          description: A page
          content: {application/json: {schema: {$ref: '#/components/schemas/AppPage'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /apps/{app}/dependents:
    get:
      operationId: listDependents
      summary: Who depends on an app, with peers' consumers last; 404 if it has neither a manifest nor a dependent
      parameters:
        - {name: app, in: path, required: true, schema: {type: string}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/page_token'
      responses:
        '200':
          description: A page
          content: {application/json: {schema: {$ref: '#/components/schemas/DependencyPage'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /apps/{app}/unbound:
    get:
      operationId: listUnbound
      summary: Who declares the app in a manifest, and has no binding for it
      parameters:
        - {name: app, in: path, required: true, schema: {type: string}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/page_token'
      responses:
        '200':
          description: A page
          content: {application/json: {schema: {$ref: '#/components/schemas/UnboundPage'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /apps/{app}/refused:
    get:
      operationId: listRefusals
      summary: The Dependencies that ask for the app, and are refused
      parameters:
        - {name: app, in: path, required: true, schema: {type: string}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/page_token'
      responses:
        '200':
          description: A page
          content: {application/json: {schema: {$ref: '#/components/schemas/RefusalPage'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /apps/{app}/isolation:
    get:
      operationId: getIsolation
      summary: Who may reach each of the app's Services, if only its dependents are to
      parameters:
        - {name: app, in: path, required: true, schema: {type: string}}
        - {name: namespace, in: query, description: "Take this namespace's private copy, if it has one", schema: {type: string}}
      responses:
        '200':
          description: A policy for each Service that has a selector
          content: {application/json: {schema: {$ref: '#/components/schemas/Isolation'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /apps/{app}/impact:
    get:
      operationId: listImpact
      summary: All that is hit if the app goes, the nearest first, and those that are only declared last
      parameters:
        - {name: app, in: path, required: true, schema: {type: string}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/page_token'
      responses:
        '200':
          description: A page
          content: {application/json: {schema: {$ref: '#/components/schemas/HitPage'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /apps/{app}/move:
    get:
      operationId: getMove
      summary: An app's move, with its consumers; 404 unless a shared app of that name runs here
      parameters:
        - {name: app, in: path, required: true, schema: {type: string}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/page_token'
      responses:
        '200':
          description: A page
          content: {application/json: {schema: {$ref: '#/components/schemas/MoveDetail'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /moves:
    get:
      operationId: listMoves
      summary: Every app that is both local and remote
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/page_token'
      responses:
        '200':
          description: A page
          content: {application/json: {schema: {$ref: '#/components/schemas/MovePage'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /peers:
    get:
      operationId: listPeers
      summary: Every Peer, with what goes each way and how its import is doing
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/page_token'
      responses:
        '200':
          description: A page
          content: {application/json: {schema: {$ref: '#/components/schemas/PeerPage'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /peers/offers:
    get:
      operationId: listOffers
      summary: Each peer's last good reply, for `depbroker diff`
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/page_token'
      responses:
        '200':
          description: A page
          content: {application/json: {schema: {$ref: '#/components/schemas/OfferPage'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /peers/dependents:
    get:
      operationId: listPeerDependents
      summary: The consumers that peers have reported, of all exported apps
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/page_token'
      responses:
        '200':
          description: A page
          content: {application/json: {schema: {$ref: '#/components/schemas/DependencyPage'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /instances:
    get:
      operationId: listInstances
      summary: Every instance, with its bindings
      description: One whose bindings have over 4 MiB of ids and parameters is on the next page again, with the rest of them.
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/page_token'
      responses:
        '200':
          description: A page
          content: {application/json: {schema: {$ref: '#/components/schemas/InstancePage'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /graph:
    get:
      operationId: getGraph
      summary: Every app and consumer, and the dependencies between them
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {$ref: '#/components/schemas/Graph'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /stale:
    get:
      operationId: listStale
      summary: The stale and the gone bindings
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/page_token'
      responses:
        '200':
          description: A page
          content: {application/json: {schema: {$ref: '#/components/schemas/OutdatedPage'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /status:
    get:
      operationId: getStatus
      summary: Counts, and the last reload's errors
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /revocations:
    get:
      operationId: listRevocations
      summary: The latest revocation of each user
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/page_token'
      responses:
        '200':
          description: A page
          content: {application/json: {schema: {$ref: '#/components/schemas/RevocationPage'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
    post:
      operationId: revoke
      summary: End the passwords that a user has been issued so far
      requestBody:
        required: true
        description: At most 4 KiB. A browser's request from another origin gets 403.
        content: {application/json: {schema: {$ref: '#/components/schemas/RevocationRequest'}}}
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {$ref: '#/components/schemas/Revocation'}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /passwords:
    post:
      operationId: issuePassword
      summary: Issue a password, to an admin who has signed in with a token
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/RevocationRequest'}}}
      responses:
        '200':
          description: The answer
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [username, password]
                properties:
                  username: {type: string}
                  password: {type: string}
                  ca_certificate: {type: string, description: "The CA behind the broker's certificate"}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /backup:
    get:
      operationId: getBackup
      summary: A copy of the store as of one moment, for `depbroker restore`
      responses:
        '200':
          description: A stream of JSON lines. The last is the SHA-256 of the others; a failure midway breaks the connection before it.
          content: {application/x-ndjson: {schema: {type: string, format: binary}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
  /openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: This file
      responses:
        '200':
          description: The file
          content: {application/yaml: {schema: {type: object}}}
        4XX: {$ref: '#/components/responses/Refused'}
        '503': {$ref: '#/components/responses/Unavailable'}
components:
  securitySchemes:
    admin: {type: http, scheme: basic}
  parameters:
    limit:
      name: limit
      in: query
      schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
    page_token:
      name: page_token
      in: query
      description: The next_page_token of the page before. The last page has none. A page of large items can end before its limit.
      schema: {type: string}
  responses:
    Refused:
      description: The request is wrong (400, 404, 405, 413, 415), or not the admin's (401, 403)
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
    Unavailable:
      description: The store is away, or the manifests have not been read yet
      headers:
        Retry-After: {required: true, schema: {type: integer}}
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
  schemas:
    Side:
      description: What serves a dependency today. Private is an app of the consumer's own namespace.
      type: string
      enum: [local, remote, private, missing]
    Holds:
      description: What a consumer was last given. Mixed is for bindings or pods that differ, and none for no binding with the app's address.
      type: string
      enum: [local, remote, private, mixed, none]
    Kind:
      description: A moving app is both local and remote. No manifest declares a missing app or a consumer.
      type: string
      enum: [local, remote, moving, private, missing, consumer]
    Error:
      type: object
      additionalProperties: false
      required: [description]
      properties:
        description: {type: string}
    App:
      type: object
      additionalProperties: false
      required: [id, name, namespace, kind, description, scope, plans]
      properties:
        id: {type: string, description: "The name of a shared or missing app, and else namespace/name"}
        name: {type: string}
        namespace: {type: string}
        kind: {$ref: '#/components/schemas/Kind'}
        description: {type: string}
        scope: {type: string, enum: [Cluster, Granted, Namespace]}
        plans: {type: array, items: {type: string}}
    Dependency:
      description: One consumer's use of one app
      type: object
      additionalProperties: false
      required: [namespace, instance_id, shared, app, bundle, optional, side, holds, bindings]
      properties:
        namespace: {type: string, description: "Empty if the platform named none"}
        consumer: {type: string}
        instance_name: {type: string}
        dependency: {type: string, description: "The Dependency of that namespace that the instance stands for"}
        instance_id: {type: string}
        shared: {type: boolean, description: "Made on /, not under /namespaces/"}
        peer: {type: string, description: "The other cluster that has reported it. It then has no ids, and local is this cluster."}
        app: {type: string}
        plan: {type: string, description: "Absent in a bundle"}
        plans: {type: array, items: {type: string}, description: "Those that a bundle's keys name"}
        bundle: {type: boolean}
        optional: {type: boolean}
        side: {$ref: '#/components/schemas/Side'}
        holds: {$ref: '#/components/schemas/Holds'}
        reason: {type: string, description: "Why it is missing"}
        bindings: {type: integer}
        waiting: {$ref: '#/components/schemas/Wait'}
    Wait:
      description: Why a consumer keeps the local app though serves names it. As would_wait, why it would if serves named it now.
      type: object
      additionalProperties: false
      required: [reason, message]
      properties:
        reason: {type: string, description: "Such as TargetNotServing, TargetUnreachable, NotAdmitted or NoToken"}
        message: {type: string}
    Target:
      description: The state of a move's remote app
      type: object
      additionalProperties: false
      required: [serving, reason, reached]
      properties:
        serving: {type: string, enum: ["True", "False", Unknown]}
        reason: {type: string}
        message: {type: string}
        reached: {type: boolean, description: "It answers this broker's own check"}
        unchecked: {type: boolean, description: "Its health is taken on trust"}
    Unbound:
      type: object
      additionalProperties: false
      required: [namespace, consumer, app, optional, side]
      properties:
        namespace: {type: string}
        consumer: {type: string}
        app: {type: string}
        optional: {type: boolean}
        side: {$ref: '#/components/schemas/Side'}
        reason: {type: string, description: "Why it is missing"}
    Isolation:
      type: object
      additionalProperties: false
      required: [policies, warnings]
      properties:
        policies:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [namespace, service, selector, allowed]
            properties:
              namespace: {type: string}
              service: {type: string}
              selector: {type: object, additionalProperties: {type: string}}
              allowed:
                type: object
                description: The namespaces that may reach each port of the pods, or with * every port
                additionalProperties: {type: array, items: {type: string}}
        warnings: {type: array, items: {type: string}}
    Hit:
      type: object
      additionalProperties: false
      required: [id, name, namespace, kind, distance, path, optional, declared]
      properties:
        id: {type: string}
        name: {type: string}
        namespace: {type: string}
        kind: {$ref: '#/components/schemas/Kind'}
        peer: {type: string, description: "The other cluster that has reported it"}
        distance: {type: integer}
        path: {type: array, description: "A shortest one, as ids, from this node to the app", items: {type: string}}
        optional: {type: boolean, description: "The path has an optional dependency"}
        declared: {type: boolean, description: "Every path has a dependency that is only in a manifest"}
    Move:
      type: object
      additionalProperties: false
      required: [app, cluster, consumers, can_go, on_trust, verdict]
      properties:
        app: {type: string}
        cluster: {type: string}
        not_started: {type: boolean, description: "The app has no remote half yet"}
        remote_missing: {type: boolean, description: "The move has begun, and the remote half is not in the catalog now"}
        target: {$ref: '#/components/schemas/Target'}
        serves_in: {type: string, description: "The Peer's line to edit, if the remote half is an import"}
        consumers: {type: object, description: "How many are at each step", additionalProperties: {type: integer}}
        waiting: {type: object, description: "How many of those at the step waiting have each reason", additionalProperties: {type: integer}}
        on_remote: {type: integer, description: "Consumers that may hold the remote address"}
        hard_coded: {type: array, description: "Pods with the local address in their environment or arguments, as namespace/pod", items: {type: string}}
        assumed: {type: array, description: "What can_go takes on trust, because the broker can't check it", items: {type: string}}
        can_go: {type: boolean, description: "The local app can be deleted. If not, the verdict says why."}
        on_trust: {type: integer, description: "Bindings that have followed, but whose pods the broker can't see"}
        verdict: {type: string}
    MoveDetail:
      type: object
      additionalProperties: false
      required: [app, cluster, consumers, can_go, on_trust, verdict, items]
      properties:
        app: {type: string}
        cluster: {type: string}
        not_started: {type: boolean, description: "The app has no remote half yet"}
        remote_missing: {type: boolean, description: "The move has begun, and the remote half is not in the catalog now"}
        target: {$ref: '#/components/schemas/Target'}
        serves_in: {type: string, description: "The Peer's line to edit, if the remote half is an import"}
        consumers: {type: object, description: "How many are at each step", additionalProperties: {type: integer}}
        waiting: {type: object, description: "How many of those at the step waiting have each reason", additionalProperties: {type: integer}}
        on_remote: {type: integer, description: "Consumers that may hold the remote address"}
        hard_coded: {type: array, description: "Pods with the local address in their environment or arguments, as namespace/pod", items: {type: string}}
        assumed: {type: array, description: "What can_go takes on trust, because the broker can't check it", items: {type: string}}
        can_go: {type: boolean, description: "The local app can be deleted. If not, the verdict says why."}
        on_trust: {type: integer, description: "Bindings that have followed, but whose pods the broker can't see"}
        verdict: {type: string}
        warnings: {type: array, items: {type: string}}
        items: {type: array, items: {$ref: '#/components/schemas/Mover'}}
        next_page_token: {type: string}
    Mover:
      description: A Dependency on a moving app. One that has never bound has an empty instance_id.
      type: object
      additionalProperties: false
      required: [namespace, instance_id, shared, app, bundle, optional, side, holds, bindings, step]
      properties:
        namespace: {type: string, description: "Empty if the platform named none"}
        consumer: {type: string}
        instance_name: {type: string}
        dependency: {type: string, description: "The Dependency of that namespace that the instance stands for"}
        instance_id: {type: string}
        shared: {type: boolean, description: "Made on /, not under /namespaces/"}
        app: {type: string}
        plan: {type: string, description: "Absent in a bundle"}
        bundle: {type: boolean}
        optional: {type: boolean}
        side: {$ref: '#/components/schemas/Side'}
        holds: {$ref: '#/components/schemas/Holds'}
        reason: {type: string, description: "Why it is stuck, or what it loses by moving"}
        bindings: {type: integer}
        step: {type: string, enum: [stuck, waiting, behind, not_yet, never_bound, followed]}
        waiting: {$ref: '#/components/schemas/Wait'}
        would_wait: {$ref: '#/components/schemas/Wait'}
        pods_without_token: {type: array, description: "They use its Secret, and mount no token for the app's audience", items: {type: string}}
    Peer:
      type: object
      additionalProperties: false
      required: [name, origin, exported, dependents]
      properties:
        name: {type: string}
        origin: {type: string, description: "Where it is declared"}
        unreadable: {type: boolean, description: "It has errors, and no good version"}
        exported: {type: array, items: {type: string}}
        issuer: {type: string}
        reported: {type: string, format: date-time, description: "When it last listed its consumers of the exported apps"}
        dependents: {type: integer, description: "How many those are"}
        import: {$ref: '#/components/schemas/Import'}
    Import:
      type: object
      additionalProperties: false
      required: [url, apps, refused]
      properties:
        url: {type: string}
        apps: {type: array, description: "Those in the catalog", items: {type: string}}
        refused: {type: array, description: "Why others are held back or ignored", items: {$ref: '#/components/schemas/Problem'}}
        answered: {type: string, format: date-time, description: "The last good answer"}
        age_seconds: {type: integer, description: "The time since then"}
        reason: {type: string, description: "Of the last attempt, if that failed"}
        error: {type: string}
        failing: {type: string, format: date-time, description: "Since when attempts have failed"}
    Offer:
      type: object
      additionalProperties: false
      required: [peer, etag, apps]
      properties:
        peer: {type: string}
        etag: {type: string}
        apps: {type: object, description: "Each App in JSON, by name, refused ones too", additionalProperties: {type: string}}
    Instance:
      type: object
      additionalProperties: false
      required: [namespace, instance_id, shared, app, plan, parameters, pending, bindings]
      properties:
        namespace: {type: string, description: "Empty if the platform named none"}
        consumer: {type: string}
        instance_name: {type: string}
        dependency: {type: string, description: "The Dependency of that namespace that the instance stands for"}
        instance_id: {type: string}
        shared: {type: boolean, description: "Made on /, not under /namespaces/"}
        app: {type: string}
        plan: {type: string}
        parameters: {$ref: '#/components/schemas/InstanceParameters'}
        pending: {type: boolean, description: "A bundle that waits for a required app"}
        failure: {type: string, description: "Why that wait has failed, for good"}
        bindings: {type: array, items: {$ref: '#/components/schemas/Binding'}}
    InstanceParameters:
      type: object
      additionalProperties: false
      properties:
        consumer: {type: string}
        dependencies: {type: array, items: {type: string}}
        optionalDependencies: {type: array, items: {type: string}}
    Binding:
      type: object
      additionalProperties: false
      required: [id, parameters]
      properties:
        id: {type: string}
        parameters: {$ref: '#/components/schemas/BindingParameters'}
    BindingParameters:
      type: object
      additionalProperties: false
      properties:
        mountPath: {type: string}
        route: {type: string}
        format: {type: string, enum: [v2, servicebinding]}
    Graph:
      type: object
      additionalProperties: false
      required: [nodes, edges]
      properties:
        nodes: {type: array, items: {$ref: '#/components/schemas/Node'}}
        edges: {type: array, items: {$ref: '#/components/schemas/Edge'}}
    Node:
      type: object
      additionalProperties: false
      required: [id, name, namespace, kind]
      properties:
        id: {type: string, description: "The name of a shared or missing app, and else namespace/name"}
        name: {type: string}
        namespace: {type: string}
        kind: {$ref: '#/components/schemas/Kind'}
        peer: {type: string, description: "The other cluster that has reported it. Its id is then namespace/name@peer."}
    Edge:
      type: object
      additionalProperties: false
      required: [from, to, side, holds, optional, instances]
      properties:
        from: {type: string}
        to: {type: string}
        side: {$ref: '#/components/schemas/Side'}
        holds: {$ref: '#/components/schemas/Holds'}
        optional: {type: boolean, description: "To every one of its instances"}
        instances: {type: integer}
    Outdated:
      description: A binding whose credentials differ from those last delivered (stale), or that has none today (gone)
      type: object
      additionalProperties: false
      required: [namespace, instance_id, shared, binding_id, app, plan, state, remedy]
      properties:
        namespace: {type: string, description: "Empty if the platform named none"}
        consumer: {type: string}
        instance_name: {type: string}
        dependency: {type: string, description: "The Dependency of that namespace that the instance stands for"}
        instance_id: {type: string}
        shared: {type: boolean, description: "Made on /, not under /namespaces/"}
        binding_id: {type: string}
        app: {type: string}
        plan: {type: string}
        state: {type: string, enum: [stale, gone]}
        changes: {type: array, description: "Still to be delivered. A gone bundle has those of its other apps.", items: {$ref: '#/components/schemas/Change'}}
        reason: {type: string, description: "Why it is gone"}
        underway: {type: boolean, description: "Some pods have older values than the Dependency's Secret. There may then be no changes."}
        remedy: {type: string}
    Change:
      description: One key of the credentials. An empty side is absent.
      type: object
      additionalProperties: false
      required: [key, from, to]
      properties:
        key: {type: string}
        from: {type: string}
        to: {type: string}
    Status:
      type: object
      additionalProperties: false
      required: [apps, instances, bindings, stale, gone, ca_by_path, reload_errors]
      properties:
        apps: {type: integer}
        instances: {type: integer}
        bindings: {type: integer}
        stale: {type: integer}
        gone: {type: integer}
        ca_by_path: {type: integer, description: "Bindings that name a CA's file and don't carry it"}
        reload_errors: {type: array, items: {$ref: '#/components/schemas/Problem'}}
        incomplete: {type: string, description: Why some bindings may be missing from every count and list. It is absent if none may.}
    Problem:
      type: object
      additionalProperties: false
      required: [message]
      properties:
        file: {type: string}
        line: {type: integer}
        object: {type: string}
        field: {type: string}
        message: {type: string}
    RevocationRequest:
      type: object
      additionalProperties: false
      required: [user]
      properties:
        user: {type: string, description: "A namespace's name, _peer-NAME, _cluster, _viewer or _admin"}
    Revocation:
      type: object
      additionalProperties: false
      required: [user, cutoff]
      properties:
        user: {type: string}
        cutoff: {type: string, format: date-time}
    AppPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/App'}}
        next_page_token: {type: string}
    DependencyPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Dependency'}}
        next_page_token: {type: string}
    InstancePage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Instance'}}
        next_page_token: {type: string}
    OutdatedPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Outdated'}}
        next_page_token: {type: string}
    RevocationPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Revocation'}}
        next_page_token: {type: string}
    RefusalPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [namespace, dependency, reason]
            properties:
              namespace: {type: string}
              dependency: {type: string}
              consumer: {type: string}
              reason: {type: string, description: "The true one, which its team is not told"}
              grant: {type: string, description: "A CatalogPolicy that would grant it the app, as YAML"}
        next_page_token: {type: string}
    UnboundPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Unbound'}}
        next_page_token: {type: string}
    HitPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Hit'}}
        next_page_token: {type: string}
    MovePage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Move'}}
        next_page_token: {type: string}
    PeerPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Peer'}}
        next_page_token: {type: string}
    OfferPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Offer'}}
        next_page_token: {type: string}
