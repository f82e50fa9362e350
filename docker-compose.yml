# A ring of 5, a container a node. `launcher compose` writes this file for any ring.
#
#   docker compose up --exit-code-from launcher --abort-on-container-failure
#
# Each node has an identity, accepts its `prev` and dials its `next`. The launcher carries no
# messages: it starts the nodes together, and checks what they report.

x-ringleader: &ringleader
  image: ringleader
  pull_policy: never
  cap_drop: [ALL]
  networks: [ring]
  volumes: [key:/key:ro]
  depends_on:
    keygen:
      condition: service_completed_successfully

services:
  node5:
    <<: *ringleader
    hostname: node5
    command: >-
      node --id 5 --prev node9:7000 --next node2:7000
      --listen 0.0.0.0:7000 --join launcher:7100 --key-file /key/ring.key
      ${RINGLEADER_TRACE:+--trace}

  node2:
    <<: *ringleader
    hostname: node2
    command: >-
      node --id 2 --prev node5:7000 --next node8:7000
      --listen 0.0.0.0:7000 --join launcher:7100 --key-file /key/ring.key
      ${RINGLEADER_TRACE:+--trace}

  node8:
    <<: *ringleader
    hostname: node8
    command: >-
      node --id 8 --prev node2:7000 --next node1:7000
      --listen 0.0.0.0:7000 --join launcher:7100 --key-file /key/ring.key
      ${RINGLEADER_TRACE:+--trace}

  node1:
    <<: *ringleader
    hostname: node1
    command: >-
      node --id 1 --prev node8:7000 --next node9:7000
      --listen 0.0.0.0:7000 --join launcher:7100 --key-file /key/ring.key
      ${RINGLEADER_TRACE:+--trace}

  node9:
    <<: *ringleader
    hostname: node9
    command: >-
      node --id 9 --prev node1:7000 --next node5:7000
      --listen 0.0.0.0:7000 --join launcher:7100 --key-file /key/ring.key
      ${RINGLEADER_TRACE:+--trace}

  launcher:
    <<: *ringleader
    hostname: launcher
    command: >-
      run -n 5 --listen 0.0.0.0:7100 --key-file /key/ring.key
      --algorithm ${RINGLEADER_ALGORITHM:-chang-roberts} --delay ${RINGLEADER_DELAY:-0s} --timeout 10s

  # Builds the image, and makes the key that every link is encrypted with.
  keygen:
    image: ringleader
    pull_policy: never
    build:
      context: .
      target: ringleader
      args: [RINGLEADER_BUILDER, RINGLEADER_PYTHON]
    network_mode: none
    volumes: [key:/key]
    command: keygen --if-missing /key/ring.key

  # The launcher and Python, working in this directory:
  #   docker compose run --rm lab run --ids 5,2,8,1,9 --report run.html
  lab: &lab
    profiles: [lab]
    image: ringleader-lab
    pull_policy: never
    build:
      context: .
      target: lab
      args: [RINGLEADER_BUILDER, RINGLEADER_PYTHON]
    network_mode: none
    # With SELinux, `z` labels the directory so that containers may use it.
    volumes: [.:/lab:z]
    # Root only to become the directory's owner, so that the files it writes are yours.
    user: "0"
    cap_drop: [ALL]
    cap_add: [SETUID, SETGID]

  # The playground, which only this computer can reach. Open the address that it prints:
  #   docker compose up playground
  playground:
    <<: *lab
    profiles: [playground]
    network_mode: bridge
    ports: ["127.0.0.1:8700:8700"]
    command: serve --listen 0.0.0.0:8700

networks:
  ring:
    internal: true

volumes:
  key:
