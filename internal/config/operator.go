package config

import "crypto/subtle"

// Operator returns the name of the operator whose token this is.
func (d Deployment) Operator(token string) (name string, ok bool) {
	for _, operator := range d.OperatorTokens {
		if token != "" && subtle.ConstantTimeCompare([]byte(token), []byte(operator.Token)) == 1 {
			return operator.Name, true
		}
	}
	return "", false
}
