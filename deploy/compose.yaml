# MODEL_DIR=$PWD/saved_models/cora docker compose -f deploy/compose.yaml up
#
# MODEL_DIR is the absolute path of the folder that holds the numbered versions.
services:
  serving:
    image: tensorflow/serving:2.20.0
    command:
      - --enable_batching=true
      - --batching_parameters_file=/etc/batching.config
    environment:
      MODEL_NAME: ${MODEL_NAME:-nodenet}
    # The server has no authentication, so only this machine may reach it.
    ports:
      - "127.0.0.1:8500:8500" # gRPC
      - "127.0.0.1:8501:8501" # REST
    volumes:
      - type: bind
        source: ${MODEL_DIR:?set MODEL_DIR to the folder that holds the numbered versions}
        target: /models/${MODEL_NAME:-nodenet}
        read_only: true
      - type: bind
        source: ./batching.config
        target: /etc/batching.config
        read_only: true
    restart: unless-stopped
