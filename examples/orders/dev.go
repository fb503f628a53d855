package orders

import "github.com/roskva/roskva/internal/clusterfile"

// ForCluster returns the Config for a cluster that `roskva dev` runs.
func ForCluster(cluster clusterfile.Cluster) Config {
	cfg := Config{JWTSecret: cluster.JWTSecret}
	for _, from := range cluster.Regions {
		region := Region{Name: from.Name}
		for _, node := range from.Nodes {
			region.URLs = append(region.URLs, node.URL)
		}
		cfg.Regions = append(cfg.Regions, region)
	}
	return cfg
}
