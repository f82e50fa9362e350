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
{services}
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
  lab: &lab{lab_profile}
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
  key:{volumes}
