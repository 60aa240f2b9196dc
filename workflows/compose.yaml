# docker compose -f workflows/compose.yaml up -d
services:
  nodeodm:
    image: opendronemap/nodeodm
    ports:
      # Loopback only: NodeODM has no password by default.
      - "127.0.0.1:3000:3000"
    volumes:
      - tasks:/var/www/data
    restart: unless-stopped
volumes:
  tasks:
