services:
  swarmseg:
    build: .
    image: swarmseg
    init: true
    restart: unless-stopped
    ports:
      - "127.0.0.1:8000:8000"  # Put a TLS proxy in front for other machines: see docs/deployment.md.
    environment:
      - SWARMSEG_TOKEN
      - SWARMSEG_RETENTION_DAYS
    volumes:
      - data:/data
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

volumes:
  data:
