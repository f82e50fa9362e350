# A ring from one scaled service: the launcher hands out identities and neighbours.
# From the top of the repository:
#
#   docker compose -f examples/scaled.yml --project-directory . up --exit-code-from launcher --abort-on-container-failure

x-ringleader: &ringleader
  image: ringleader
  pull_policy: never
  volumes: [key:/key:ro]
  depends_on:
    keygen:
      condition: service_completed_successfully

services:
  node:
    <<: *ringleader
    scale: ${RINGLEADER_NODES:-12}
    command: node --join launcher:7100 --key-file /key/ring.key

  launcher:
    <<: *ringleader
    command: >-
      run -n ${RINGLEADER_NODES:-12} --algorithm ${RINGLEADER_ALGORITHM:-chang-roberts}
      --listen 0.0.0.0:7100 --key-file /key/ring.key

  keygen:
    extends: {file: docker-compose.yml, service: keygen}

networks:
  default:
    internal: true

volumes:
  key:
